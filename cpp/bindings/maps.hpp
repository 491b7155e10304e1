#pragma once

#include "bindings/arrays.hpp"
#include "drivers/map.hpp"

namespace complik {

/// Returns a row for each output of a function of lanes, from `Column`s of `count` values.
template <class Function>
Array<double> map_to_rows(py::handle sources, Index count, Index inputs, Index outputs,
                          const Function& function) {
  const std::vector<Column> columns = to_columns(sources, {1, 1, count});
  require(std::ssize(columns) == inputs, "wrong number of arguments");
  Array<double> results({outputs, count});
  without_gil(
      [&, out = results.mutable_data()] { map_columns(function, columns, {out, count, outputs}); });
  return results;
}

/// The same, for a function of one vector.
template <class Function>
Array<double> map_to_rows(py::handle vector, Index outputs, const Function& function) {
  const py::tuple column = py::make_tuple(vector, py::none(), py::none(), 0.0, 1.0);
  return map_to_rows(py::make_tuple(py::object(column)), py::len(vector), 1, outputs, function);
}

}  // namespace complik
