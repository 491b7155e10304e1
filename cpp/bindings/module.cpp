#include <pybind11/pybind11.h>

#include <chrono>

#include "drivers/draws.hpp"
#include "drivers/parallel.hpp"

namespace py = pybind11;

namespace complik {

void bind_survey(py::module_& module);
void bind_site_sums(py::module_& module);
void bind_neighborhoods(py::module_& module);
void bind_pair_kernels(py::module_& module);
void bind_margins(py::module_& module);
void bind_pair_sums(py::module_& module);
void bind_space(py::module_& module);
void bind_sequences(py::module_& module);
void bind_items(py::module_& module);
void bind_linkage(py::module_& module);
void bind_networks(py::module_& module);
void bind_equations(py::module_& module);
void bind_risk_sums(py::module_& module);
void bind_special_functions(py::module_& module);

/// Lets Python handle Ctrl-C. Taking the GIL can mean a wait, so this is done only now and then.
static void poll_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point due;
  if (Clock::now() < due) return;
  py::gil_scoped_acquire held;
  due = Clock::now() + std::chrono::milliseconds(100);
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace complik

PYBIND11_MODULE(COMPLIK_MODULE, module) {
  using namespace complik;
  poll_user = poll_signals;
  module.def("set_num_threads", [](int count) { thread_count = count; });
  module.def("get_num_threads", &usable_threads);
  module.def("work_alone", [](bool alone) { return std::exchange(works_alone, alone); });
  module.attr("DRAW_GROUP") = kDrawGroup;
  bind_survey(module);
  bind_site_sums(module);
  bind_neighborhoods(module);
  bind_pair_kernels(module);
  bind_margins(module);
  bind_pair_sums(module);
  bind_space(module);
  bind_sequences(module);
  bind_items(module);
  bind_linkage(module);
  bind_networks(module);
  bind_equations(module);
  bind_risk_sums(module);
  bind_special_functions(module);
}
