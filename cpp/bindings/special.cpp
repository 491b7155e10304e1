#include "bindings/maps.hpp"
#include "math/bivariate_normal.hpp"

namespace complik {
namespace {

/// Row 0 of the result is the value. With `derivatives`, the rest of the jet follows.
template <Index Arity, class Function>
void bind_function(py::module_& module, const char* name, Function function) {
  module.def(name, [=](py::handle columns, Index count, bool derivatives) {
    if (derivatives) {
      return map_to_rows(columns, count, Arity, jet_size(Arity),
                         [=](const Lanes* in, Lanes* out) { unpack(function(in), out); });
    }
    return map_to_rows(columns, count, Arity, 1,
                       [=](const Lanes* in, Lanes* out) { *out = function(in).value; });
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
  bind_function<3>(module, "log_orthant", [](const Lanes* x) {
    const Lanes &h = x[0], &k = x[1], &rho = x[2];
    const Mask empty = (min(h, k) == -kInfinity) | ((rho == -1.0) & (h + k <= 0.0));
    return unless_empty(empty,
                        log_bivariate_normal_cdf(variable<0>(h), variable<1>(k), variable<2>(rho)));
  });
  bind_function<5>(module, "log_rectangle", [](const Lanes* x) {
    return unless_empty((x[1] <= x[0]) | (x[3] <= x[2]),
                        log_rectangle(x[0], x[1], x[2], x[3], x[4]));
  });
}

}  // namespace complik
