#include "bindings/arrays.hpp"
#include "math/bivariate_normal.hpp"

namespace complik {
namespace {

template <std::size_t Arity>
using Arguments = std::array<Lanes, Arity>;

/// Applies a function of lanes to flat columns. Row 0 of the result is the value; with
/// `kDerivatives`, the jet's first and second derivatives follow. NaN in gives NaN out.
template <std::size_t Arity, bool kDerivatives, class Function>
Array<double> map_columns(py::handle sources, Index count, const Function& function) {
  constexpr Index kOutputs = kDerivatives ? (Arity + 1) * (Arity + 2) / 2 : 1;
  const Triple shape{1, 1, count};
  const std::vector<Column> columns = to_columns(sources, shape);
  require(columns.size() == Arity, "wrong number of arguments");
  Array<double> results({kOutputs, count});
  const auto body = [&, out = results.mutable_data()](Span span) {
    Eigen::Matrix<double, kBlock, Arity> in = decltype(in)::Zero();
    Eigen::Matrix<double, kBlock, kOutputs> found;
    for_each_part(span, kBlock, [&](Span block) {
      for (std::size_t j = 0; j < Arity; ++j) columns[j].read_flat(shape, block, kNaN, &in(0, j));
      for_each_lanes({0, block.size()}, [&](Index i) {
        Arguments<Arity> x;
        Mask known = is_number(0.0);
        for (std::size_t j = 0; j < Arity; ++j) {
          x[j] = Lanes::load(&in(i, j));
          known = known & is_number(x[j]);
        }
        const auto jet = function(x);
        Index row = 0;
        const auto store = [&](const Lanes& y) { select(known, y, kNaN).store(&found(i, row++)); };
        store(jet.value);
        if constexpr (kDerivatives) {
          for (const Lanes& y : jet.first) store(y);
          for (const Lanes& y : jet.second) store(y);
        }
      });
      for (Index row = 0; row < kOutputs; ++row) {
        std::copy_n(&found(0, row), block.size(), out + row * count + block.begin);
      }
    });
  };
  without_gil([&] { for_each_span(count, body); });
  return results;
}

template <std::size_t Arity, class Function>
void bind_function(py::module_& module, const char* name, Function function) {
  module.def(name, [=](py::handle sources, Index count, bool derivatives) {
    return derivatives ? map_columns<Arity, true>(sources, count, function)
                       : map_columns<Arity, false>(sources, count, function);
  });
}

/// Where the probability is exactly 0, the log is -inf.
template <class Result>
Result unless_empty(const Mask& empty, Result jet) {
  jet.value = select(empty, -kInfinity, jet.value);
  return jet;
}

}  // namespace

void bind_special_functions(py::module_& module) {
  bind_function<3>(module, "log_orthant", [](const Arguments<3>& x) {
    const auto& [h, k, rho] = x;
    const Mask empty = (min(h, k) == -kInfinity) | ((rho == -1.0) & (h + k <= 0.0));
    return unless_empty(empty,
                        log_bivariate_normal_cdf(variable<0>(h), variable<1>(k), variable<2>(rho)));
  });
  bind_function<5>(module, "log_rectangle", [](const Arguments<5>& x) {
    return unless_empty((x[1] <= x[0]) | (x[3] <= x[2]),
                        log_rectangle(x[0], x[1], x[2], x[3], x[4]));
  });
}

}  // namespace complik
