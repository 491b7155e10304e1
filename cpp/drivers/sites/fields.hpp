// The site loops run on a layout: a Grid or a Graph. A layout is walked as tiles, and a tile copies
// the variables it needs, with a rim of the neighbouring cells, into fields of local scratch space.
//
// A tile offers:
//   size()                               the length of its fields
//   load(column, hidden, rim, field)     copies a variable in; `rim` fills cells beyond the edge
//   mark_own(field)                      1 in the cells that this tile answers for, else 0
//   store(field, out)                    copies those cells out, to their C-order positions
//   for_each_span(depth, body)           covers the cells at least `depth` steps inside the rim
//   add_spans(depth, total, body)        the same, with `body` adding to a total
//   sum_neighbors(direction, field, cells, out)
//   sum_adjacent(field, cells, out)      over all directions, ignoring the weights
#pragma once

#include "drivers/column.hpp"
#include "math/scratch.hpp"

namespace complik {

/// The response of a cell outside the study area. A missing response inside it is NaN.
inline constexpr double kOutside = kInfinity;

class Fields {
 public:
  /// Loops run in whole lanes, so each field has room to spare at its end.
  void reserve(Index cells, Index count) {
    const Index rows = padded(cells) + kLanes;
    if (values_.rows() < rows || values_.cols() < count) values_ = Scratch(rows, count);
  }
  double* operator[](Index field) { return values_[field]; }
  auto block(Index first_field, Index count, Span cells) {
    return values_.matrix().block(cells.begin, first_field, padded(cells.size()), count);
  }

 private:
  Scratch values_;
};

}  // namespace complik
