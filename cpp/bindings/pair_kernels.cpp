#include "bindings/pair_kernels.hpp"

#include <map>

#include "bindings/maps.hpp"
#include "densities/curves.hpp"
#include "densities/pairs.hpp"

namespace complik {

Table to_table(py::handle source) {
  if (source.is_none()) return {};
  const py::object coefficients = source.attr("coefficients");
  const Index segments = py::len(coefficients);
  return {view<double>(coefficients, segments * Table::kTerms * Table::Row::SizeAtCompileTime),
          segments, source.attr("lowest").cast<double>(), source.attr("width").cast<double>()};
}

Curve to_curve(const std::string& name, double shape, py::handle table) {
  static const std::map<std::string, Curve> kCurves = {
      {"", {}},
      {"exponential", Curve::of<curves::Exponential>()},
      {"gaussian", Curve::of<curves::Gaussian>()},
      {"spherical", Curve::of<curves::Spherical>()},
      {"wendland", Curve::of<curves::Wendland>()},
      {"matern", Curve::of<curves::Matern>()},
      {"power", Curve::of<curves::Power>()},
      {"powered-exponential", Curve::of<curves::PoweredExponential>()},
      {"geometric", Curve::of<curves::Geometric>()}};
  Curve curve = kCurves.at(name);
  curve.shape = shape, curve.table = to_table(table);
  require(name != "matern" || !table.is_none(), "this curve needs a table");
  return curve;
}

void bind_extreme_densities(py::module_& module);
void bind_mixed_densities(py::module_& module);
void bind_copula_densities(py::module_& module);
void bind_clustered_densities(py::module_& module);

void bind_pair_kernels(py::module_& module) {
  module.attr("densities") = py::dict();
  bind_density<NormalPair, true>(module, "NormalPair");
  bind_density<Difference<NormalPair>>(module, "NormalPairDifference");
  bind_density<ProbitPair>(module, "ProbitPair");
  bind_density<MixedProbitPair, true>(module, "MixedProbitPair");
  bind_extreme_densities(module);
  bind_mixed_densities(module);
  bind_copula_densities(module);
  bind_clustered_densities(module);
  module.def("curve_values",
             [](const std::string& name, double shape, py::handle table, py::handle squares) {
               const Curve curve = to_curve(name, shape, table);
               return map_to_rows(squares, 1, [&](const Lanes* in, Lanes* out) {
                 auto values = array(*in);
                 curve.values(curve, values.data(), kLanes, values.data());
                 *out = Lanes::load(values.data());
               });
             });
}

}  // namespace complik
