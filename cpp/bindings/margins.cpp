#include "drivers/pairs/margins.hpp"

#include "bindings/maps.hpp"
#include "densities/margins.hpp"

namespace complik {
namespace {

/// Makes a margin known to Python, as an entry of `core.margins`.
template <class Margin>
void bind_margin(py::module_& module, const std::string& name) {
  static constexpr MarginKernel kKernel = margin_kernel_of<Margin>();
  module.attr("margins")[py::str(name)] = py::capsule(&kKernel);
}

template <class Scale>
void bind_copula_margins(py::module_& module, const std::string& scale) {
  using namespace margins;
  bind_margin<Regression<normal, Scale, 2>>(module, "normal " + scale);
  bind_margin<Regression<margins::gamma, Scale, 2>>(module, "gamma " + scale);
  bind_margin<Regression<bernoulli, Scale, 1>>(module, "bernoulli " + scale);
  bind_margin<Regression<poisson, Scale, 1>>(module, "poisson " + scale);
  bind_margin<Regression<negative_binomial, Scale, 2>>(module, "negative-binomial " + scale);
  bind_margin<Weibull<Scale>>(module, "weibull " + scale);
  bind_margin<Hazard<Scale>>(module, "hazard " + scale);
}

}  // namespace

void bind_margins(py::module_& module) {
  module.attr("margins") = py::dict();
  bind_copula_margins<margins::NormalScale>(module, "score");
  bind_copula_margins<margins::DepthScale>(module, "depth");
  bind_margin<margins::Frailty>(module, "frailty");
  bind_margin<margins::ExtremeValue>(module, "extreme value");
  module.def("margin_jets", [](const py::capsule& margin, py::handle columns, Index count) {
    const auto& kernel = *margin.get_pointer<MarginKernel>();
    return map_to_rows(columns, count, kernel.inputs(), kernel.outputs(), kernel.evaluate);
  });
}

}  // namespace complik
