// Any symmetric weighted graph. It is its own single tile, and threads share each step of the work.
#pragma once

#include "drivers/sites/fields.hpp"

namespace complik {

/// A sparse matrix in compressed rows.
struct Edges {
  const std::int32_t* starts;
  const std::int32_t* targets;
  const double* weights;
};

struct Graph {
  Triple shape;
  std::vector<Edges> edges;  // One set for each dependence parameter.

  Index directions() const { return std::ssize(edges); }
  Index size() const { return shape[2]; }

  template <class Total, class Body>
  Total sum_tiles(int /*rim*/, Index /*stride*/, Total total, const Body& body) const {
    Fields fields;
    body(*this, fields, total);
    return total;
  }

  void load(const Column& column, double hidden, double /*rim*/, double* field) const {
    for_each_span(0, [&](Span span) { column.read_flat(shape, span, hidden, field + span.begin); });
  }

  void mark_own(double* field) const {
    for_each_span(0, [&](Span span) { std::fill_n(field + span.begin, span.size(), 1.0); });
    std::fill_n(field + size(), kLanes, 0.0);
  }

  void store(const double* field, double* out) const { std::copy_n(field, size(), out); }

  template <class Body>
  void for_each_span(int /*depth*/, Body body) const {
    complik::for_each_span(size(), std::move(body));
  }

  template <class Total, class Body>
  void add_spans(int /*depth*/, Total& total, Body body) const {
    total += sum_spans(size(), total.zero(), std::move(body));
  }

  void sum_neighbors(Index direction, const double* field, Span cells, double* out) const {
    const Edges& of = edges[direction];
    sum_rows(cells, out, [&](Index site) {
      double total = 0;
      for (Index e = of.starts[site]; e < of.starts[site + 1]; ++e) {
        total += of.weights[e] * field[of.targets[e]];
      }
      return total;
    });
  }

  void sum_adjacent(const double* field, Span cells, double* out) const {
    sum_rows(cells, out, [&](Index site) {
      double total = 0;
      for (const Edges& of : edges) {
        for (Index e = of.starts[site]; e < of.starts[site + 1]; ++e) total += field[of.targets[e]];
      }
      return total;
    });
  }

 private:
  template <class RowSum>
  static void sum_rows(Span cells, double* out, const RowSum& row_sum) {
    for (Index i = 0; i < cells.size(); ++i) out[i] = row_sum(cells.begin + i);
    std::fill(out + cells.size(), out + padded(cells.size()), 0.0);
  }
};

}  // namespace complik
