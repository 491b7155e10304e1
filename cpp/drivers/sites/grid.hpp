// A regular grid, walked as a stencil: no list of neighbours is ever built.
#pragma once

#include "drivers/sites/fields.hpp"

namespace complik {

struct Grid {
  Triple shape;
  bool torus;
  /// For each dependence parameter, the steps to the neighbours. With a step comes its opposite.
  std::vector<std::vector<Triple>> steps;
  /// The cells at either end of each axis that are only neighbours: a larger grid's halo.
  Triple before{}, after{};

  Index directions() const { return std::ssize(steps); }

  /// Where coordinate `x` lies along an axis, or -1 if that is beyond the edge.
  Index locate(int axis, Index x) const {
    if (x >= 0 && x < shape[axis]) return x;
    return torus ? (x + shape[axis]) % shape[axis] : -1;
  }

  /// The total that `body(tile, fields, total)` builds up over one tile in every `stride`.
  template <class Total, class Body>
  Total sum_tiles(int rim, Index stride, const Total& zero, const Body& body,
                  Index most_chunks = 256) const;
};

/// A box of cells and its rim, flat in C order. There a step is the same offset for every cell.
/// Sums are also formed in the rim at the ends of lines, where they are meaningless and unused.
class GridTile {
 public:
  GridTile(const Grid& grid, const Triple& origin, const Triple& extent, int rim)
      : grid_(grid), origin_(origin), extent_(extent) {
    for (int axis = 0; axis < 3; ++axis) {
      rim_[axis] = grid.shape[axis] > 1 ? rim : 0;
      box_[axis] = extent[axis] + 2 * rim_[axis];
    }
    strides_ = strides_of(box_);
    for (int axis = 0; axis < 3; ++axis) reach_ += grid.shape[axis] > 1 ? strides_[axis] : 0;
  }

  Index size() const { return volume(box_); }

  void load(const Column& column, double hidden, double rim, double* field) const {
    const Index first = origin_[2] - rim_[2], last = first + box_[2];
    const Span inside{std::max<Index>(first, 0), std::min(last, grid_.shape[2])};
    for (Index a = 0; a < box_[0]; ++a) {
      for (Index b = 0; b < box_[1]; ++b) {
        double* line = field + offset_of({a, b, 0}, strides_);
        const Index plane = grid_.locate(0, origin_[0] - rim_[0] + a);
        const Index row = grid_.locate(1, origin_[1] - rim_[1] + b);
        if (plane < 0 || row < 0) {
          std::fill_n(line, box_[2], rim);
          continue;
        }
        if (row + 1 < grid_.shape[1] && b + 1 < box_[1]) {
          column.prefetch({plane, row + 1, inside.begin}, inside.size());
        }
        column.read({plane, row, inside.begin}, inside.size(), hidden, line + inside.begin - first);
        for (const Span beyond : {Span{first, inside.begin}, Span{inside.end, last}}) {
          for (Index x = beyond.begin; x < beyond.end; ++x) {
            line[x - first] = rim;
            if (grid_.torus) {
              column.read({plane, row, grid_.locate(2, x)}, 1, hidden, line + x - first);
            }
          }
        }
      }
    }
  }

  void mark_own(double* field) const {
    Index done = 0;
    for_each_own_line([&](Index local, Index) {
      std::fill(field + done, field + local, 0.0);
      for (Index i = 0; i < extent_[2]; i += kLanes) Lanes(1.0).store(field + local + i);
      done = local + extent_[2];
    });
    std::fill(field + done, field + size() + kLanes, 0.0);
  }

  void store(const double* field, double* out) const {
    for_each_own_line(
        [&](Index local, Index global) { std::copy_n(field + local, extent_[2], out + global); });
  }

  template <class Body>
  void for_each_span(int depth, Body body) const {
    body(cells(depth));
  }

  template <class Total, class Body>
  void add_spans(int depth, Total& total, Body body) const {
    body(cells(depth), total);
  }

  void sum_neighbors(Index direction, const double* field, Span cells, double* out) const {
    add_shifted(direction, field, cells, out, false);
  }

  void sum_adjacent(const double* field, Span cells, double* out) const {
    for (Index k = 0; k < grid_.directions(); ++k) add_shifted(k, field, cells, out, k > 0);
  }

  /// The cells at least `depth` steps inside the rim.
  Span cells(int depth) const { return {depth * reach_, size() - depth * reach_}; }
  Index offset(const Triple& step) const { return offset_of(step, strides_); }

  /// Calls `body(local, global)` with the indices of the first cell in each of the tile's lines.
  template <class Body>
  void for_each_own_line(const Body& body) const {
    for (Index a = 0; a < extent_[0]; ++a) {
      for (Index b = 0; b < extent_[1]; ++b) {
        body(offset_of({a + rim_[0], b + rim_[1], rim_[2]}, strides_),
             offset_of({origin_[0] + a, origin_[1] + b, origin_[2]}, strides_of(grid_.shape)));
      }
    }
  }
  Index line_length() const { return extent_[2]; }

 private:
  void add_shifted(Index direction, const double* field, Span cells, double* out, bool keep) const {
    const std::vector<Triple>& steps = grid_.steps[direction];
    std::array<const double*, 26> shifted;
    const Index count = std::ssize(steps);
    for (Index s = 0; s < count; ++s) shifted[s] = field + cells.begin + offset(steps[s]);
    for (Index i = 0; i < cells.size(); i += kLanes) {
      Lanes total = keep ? Lanes::load(out + i) : 0.0;
      for (Index s = 0; s < count; ++s) total += Lanes::load(shifted[s] + i);
      total.store(out + i);
    }
  }

  const Grid& grid_;
  Triple origin_, extent_, rim_{}, box_{}, strides_{};
  Index reach_ = 0;  // The offset of the longest step.
};

template <class Total, class Body>
Total Grid::sum_tiles(int rim, Index stride, const Total& zero, const Body& body,
                      Index most_chunks) const {
  // Tiles fit the second-level cache. They are long, to be read fast, but not so thin as to be
  // mostly rim.
  constexpr Index kTileCells = 3072;
  Triple own;
  for (int axis = 0; axis < 3; ++axis) own[axis] = shape[axis] - before[axis] - after[axis];
  const auto cuts = [&](int axis, Index room) { return ceil_div(own[axis], room); };
  Triple counts;
  counts[0] = cuts(0, 8);
  const Index plane_cells = kTileCells / ceil_div(own[0], counts[0]);
  counts[2] = cuts(2, plane_cells / std::min<Index>(own[1], shape[0] > 1 ? 8 : 16));
  counts[1] = cuts(1, plane_cells / ceil_div(own[2], counts[2]));
  const Chunks chunks{ceil_div(volume(counts), stride), 4, most_chunks};
  return sum_items(chunks, zero, [&, fields = Fields()](Index item, Total& total) mutable {
    const Triple which = position_of(item * stride, counts);
    Triple origin, extent;
    for (int axis = 0; axis < 3; ++axis) {
      const Span part = nth_part(which[axis], counts[axis], own[axis]);
      origin[axis] = before[axis] + part.begin;
      extent[axis] = part.size();
    }
    body(GridTile(*this, origin, extent, rim), fields, total);
  });
}

}  // namespace complik
