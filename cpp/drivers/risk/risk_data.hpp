// Survival data in the order that risk sets need: by stratum, then from the latest time back.
//
// "Times" number the distinct event times of all strata in that order. Going back in time, a row
// joins the risk set at some time and, if it had a delayed entry, leaves at a later one. Rows that
// join together lie together, the events last. Rows that are never at risk are not held.
#pragma once

#include <span>

#include "drivers/column.hpp"
#include "math/row_products.hpp"

namespace complik {

using Indices = std::span<const std::int32_t>;

struct RiskOrder {
  Indices row_starts;      // By time, and one more: where its joining rows begin.
  Indices event_starts;    // By time: where its events begin.
  Indices stratum_starts;  // By stratum, and one more: its first time.
  // These three are empty unless some row leaves.
  Indices leaves;         // By row: the first time at which it is gone.
  Indices leavers;        // The rows that leave before their stratum ends, in order of leaving.
  Indices leaver_starts;  // By time, and one more: where those that are just gone begin.

  Index times() const { return std::ssize(event_starts); }
  Index rows() const { return row_starts.back(); }
  Index strata() const { return std::ssize(stratum_starts) - 1; }
  bool has_leavers() const { return !leavers.empty(); }

  Span joining(Index time) const { return {row_starts[time], row_starts[time + 1]}; }
  Span events(Index time) const { return {event_starts[time], row_starts[time + 1]}; }
  Span rows_of(Span times) const { return {row_starts[times.begin], row_starts[times.end]}; }
  Span times_of(Index stratum) const {
    return {stratum_starts[stratum], stratum_starts[stratum + 1]};
  }
  Index stratum_of(Index time) const {
    return std::ranges::upper_bound(stratum_starts, time) - stratum_starts.begin() - 1;
  }
  Indices leaving(Span times) const {
    if (!has_leavers()) return {};
    return leavers.subspan(leaver_starts[times.begin],
                           leaver_starts[times.end] - leaver_starts[times.begin]);
  }

  /// Strata in chunks that are worth a thread.
  Chunks stratum_chunks() const {
    return {strata(), std::max<Index>(kSpanRows * strata() / (rows() + 1), 1)};
  }
};

struct RiskData {
  RiskOrder order;
  Index width;
  const double* design;  // By rows, followed by kRowSlack spare values.
  // These may be null.
  const double* weights;
  const double* offset;
  const double* time_weights;  // Multiply each time's term. They must not be negative.
  bool efron;

  const double* x(Index row) const { return design + row * width; }
  Eigen::Map<const RowMatrix> x(Span rows) const { return {x(rows.begin), rows.size(), width}; }
  double weight(Index row) const { return weights ? weights[row] : 1; }
  double time_weight(Index time) const { return time_weights ? time_weights[time] : 1; }
};

}  // namespace complik
