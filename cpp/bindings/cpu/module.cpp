// Built for the baseline, so that it can run before any vector code is loaded.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/cpu_levels.hpp"

PYBIND11_MODULE(_cpu, module) { module.def("levels", &complik::cpu_levels); }
