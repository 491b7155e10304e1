#include "drivers/survey.hpp"

#include "bindings/arrays.hpp"

namespace complik {

void bind_survey(py::module_& module) {
  module.def("survey", [](py::handle sources, py::handle dimensions) {
    const Triple shape = to_triple(dimensions, 1);
    const std::vector<Column> columns = to_columns(sources, shape);
    const Survey found = without_gil([&] { return survey(columns, shape); });
    return py::make_tuple(found.lowest, found.highest, found.nonbinary, found.complete, found.mean,
                          symmetric_from_lower(found.scatter));
  });
}

}  // namespace complik
