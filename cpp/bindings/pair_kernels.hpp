#pragma once

#include "bindings/arrays.hpp"
#include "drivers/curve.hpp"
#include "drivers/pairs/kernels.hpp"

namespace complik {

/// Reads a `complik._objectives.tables.Table`, or None.
Table to_table(py::handle table);

/// The curve of this name, at a shape. An empty name gives no curve.
Curve to_curve(const std::string& name, double shape, py::handle table);

/// Makes a density known to Python, as an entry of `core.densities`.
template <class Density, bool kCheap = false>
void bind_density(py::module_& module, const char* name) {
  static constexpr PairKernel kKernel = kernel_of<Density, kCheap>();
  module.attr("densities")[name] = py::capsule(&kKernel);
}

}  // namespace complik
