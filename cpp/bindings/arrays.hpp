// Views of NumPy arrays. The Python caller keeps the arrays alive for the length of a call.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>

#include "drivers/column.hpp"
#include "drivers/derivatives.hpp"

namespace complik {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class Work>
auto without_gil(const Work& work) {
  py::gil_scoped_release released;
  return work();
}

/// The data of a contiguous array. Nothing is converted, since a copy would not outlive this call.
template <class T>
const T* view(py::handle array, Index size) {
  require(py::isinstance<Array<T>>(array), "an array has the wrong type or is not contiguous");
  const auto typed = py::reinterpret_borrow<Array<T>>(array);
  require(typed.size() == size, "an array has the wrong size");
  return typed.data();
}

template <class T>
std::span<const T> view_all(py::handle array) {
  return {view<T>(array, py::len(array)), py::len(array)};
}

inline const double* view_if_given(py::handle array, Index size) {
  return array.is_none() ? nullptr : view<double>(array, size);
}

template <class T>
T* mutable_view(py::handle array, Index size) {
  view<T>(array, size);
  return py::reinterpret_borrow<Array<T>>(array).mutable_data();
}

inline Eigen::Map<const RowMatrix> to_matrix(py::handle array) {
  const auto [rows, columns] = array.attr("shape").cast<std::pair<Index, Index>>();
  return {view<double>(array, rows * columns), rows, columns};
}

/// A shape of up to three axes, or a step along them, with leading axes filled in.
Triple to_triple(py::handle sequence, Index fill);

/// Reads a `complik._data.columns.Column`. A 0-d array stands for a constant.
Column to_column(py::handle column, const Triple& shape);
std::vector<Column> to_columns(py::handle columns, const Triple& shape);
std::optional<Column> to_optional_column(py::handle column, const Triple& shape);

inline py::tuple to_python(const Derivatives& sums) {
  return py::make_tuple(sums.value, sums.gradient, symmetric_from_lower(sums.hessian), sums.count);
}

}  // namespace complik
