#include "bindings/arrays.hpp"

namespace complik {
namespace {

template <class... Stored>
Column::Reader reader_for(const py::array& values) {
  Column::Reader reader = nullptr;
  ((py::isinstance<py::array_t<Stored>>(values) && (reader = &Column::read_as<Stored>)) || ...);
  require(reader != nullptr, "an array has an unsupported type");
  return reader;
}

Triple strides_in(const py::array& values, const Triple& shape) {
  Triple strides{};
  const Index skipped = 3 - values.ndim();
  require(skipped == 3 || (skipped >= 0 && values.size() == volume(shape)), "wrong array size");
  for (Index axis = 0; axis < values.ndim(); ++axis) {
    require(values.shape(axis) == shape[skipped + axis], "wrong array shape");
    strides[skipped + axis] = values.strides(axis);
  }
  return strides;
}

py::array existing_array(py::handle object) {
  require(py::isinstance<py::array>(object), "expected a NumPy array");
  return py::reinterpret_borrow<py::array>(object);
}

}  // namespace

Triple to_triple(py::handle sequence, Index fill) {
  const auto given = sequence.cast<std::vector<Index>>();
  require(given.size() <= 3, "at most three axes");
  Triple triple{fill, fill, fill};
  std::copy_backward(given.begin(), given.end(), triple.end());
  return triple;
}

Column to_column(py::handle source, const Triple& shape) {
  const auto [values, mask, nodata, shift, scale] =
      source.cast<std::tuple<py::object, py::object, std::optional<double>, double, double>>();
  const py::array array = existing_array(values);
  Column column;
  column.data = static_cast<const char*>(array.data());
  column.strides = strides_in(array, shape);
  column.reader = reader_for<double, std::uint8_t, std::int64_t, float, std::int32_t, std::int16_t,
                             std::uint16_t, std::int8_t>(array);
  if (!mask.is_none()) {
    require(py::isinstance<py::array_t<bool>>(mask), "a mask must be boolean");
    column.mask = static_cast<const bool*>(existing_array(mask).data());
    column.mask_strides = strides_in(existing_array(mask), shape);
  }
  column.has_nodata = nodata.has_value();
  column.nodata = nodata.value_or(0);
  column.shift = shift;
  column.factor = 1 / scale;
  return column;
}

std::vector<Column> to_columns(py::handle sources, const Triple& shape) {
  std::vector<Column> columns;
  for (const py::handle source : sources) columns.push_back(to_column(source, shape));
  return columns;
}

std::optional<Column> to_optional_column(py::handle source, const Triple& shape) {
  if (source.is_none()) return std::nullopt;
  return to_column(source, shape);
}

}  // namespace complik
