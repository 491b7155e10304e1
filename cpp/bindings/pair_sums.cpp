#include "bindings/arrays.hpp"
#include "densities/pairs.hpp"
#include "drivers/pairs/pair_loop.hpp"

namespace complik {
namespace {

/// Reads a `complik._objectives.pair_sum.PairSum`.
PairData to_pair_data(py::handle source, Index covariates) {
  const Units units{view_all<std::int64_t>(source.attr("starts"))};
  return {
      units,
      view<double>(source.attr("response"), units.sites()),
      {view<double>(source.attr("design"), units.sites() * covariates), units.sites(), covariates},
      view_if_given(source.attr("offset"), units.sites()),
      view_if_given(source.attr("margin_weights"), units.sites()),
      view<double>(source.attr("pair_weights"), units.count()),
      view<double>(source.attr("factors"), units.count())};
}

template <class Density>
py::tuple evaluate_pairs(py::handle source, const Vector& theta, int by_unit) {
  require(theta.size() >= Density::kShared, "wrong number of parameters");
  const PairData data = to_pair_data(source, theta.size() - Density::kShared);
  const auto sum = [&](const auto& pairing) {
    return without_gil([&] { return sum_pairs<Density>(pairing, data, theta, ByUnit{by_unit}); });
  };
  const py::object listed = source.attr("listed");
  const PairTotals total = listed.is_none()
                               ? sum(AllPairs(data.units))
                               : sum(ListedPairs{view_all<std::int64_t>(listed.attr("first")),
                                                 view_all<std::int64_t>(listed.attr("second")),
                                                 view_all<double>(listed.attr("weights"))});
  return py::make_tuple(to_python(total), Array<Index>(std::ssize(total.units), total.units.data()),
                        Array<double>(std::ssize(total.by_unit), total.by_unit.data()));
}

}  // namespace

void bind_pair_sums(py::module_& module) {
  module.def("NormalPair", evaluate_pairs<NormalPair>);
  module.def("NormalPairDifference", evaluate_pairs<Difference<NormalPair>>);
  module.def("StandardNormalPair", evaluate_pairs<UnitScale<NormalPair>>);
  module.def("StandardNormalPairDifference", evaluate_pairs<Difference<UnitScale<NormalPair>>>);
  module.def("ProbitPair", evaluate_pairs<ProbitPair>);
}

}  // namespace complik
