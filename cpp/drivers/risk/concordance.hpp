// Harrell's concordance, in O(n log n).
#pragma once

#include "drivers/risk/risk_data.hpp"

namespace complik {

/// The weight of pairs in which the event has the higher predictor, with ties counting a half, and
/// the weight of all pairs. `ranks` number the rows' distinct predictors from 0.
inline std::pair<double, double> count_concordant(const RiskData& data, Indices ranks) {
  const RiskOrder& order = data.order;
  // A Fenwick tree holds the weight at risk at each rank.
  const Index size = ranks.empty() ? 0 : std::ranges::max(ranks) + 1;
  std::vector<double> tree(size + 1), exactly(size);
  double at_risk = 0, concordant = 0, all = 0;
  const auto change = [&](Index row, double sign) {
    const double weight = sign * data.weight(row);
    at_risk += weight;
    exactly[ranks[row]] += weight;
    for (Index node = ranks[row] + 1; node <= size; node += node & -node) tree[node] += weight;
  };
  for (Index stratum = 0; stratum < order.strata(); ++stratum) {
    const Span times = order.times_of(stratum), rows = order.rows_of(times);
    for (Index time = times.begin; time < times.end; ++time) {
      if (time % kSpanRows == 0) check_interrupt();
      const Span events = order.events(time);
      for (const Index row : order.leaving({time, time + 1})) change(row, -1);
      for (Index row = order.joining(time).begin; row < events.begin; ++row) change(row, 1);
      for (Index row = events.begin; row < events.end; ++row) {
        double lower = exactly[ranks[row]] / 2;
        for (Index node = ranks[row]; node > 0; node -= node & -node) lower += tree[node];
        concordant += data.weight(row) * lower;
        all += data.weight(row) * at_risk;
      }
      for (Index row = events.begin; row < events.end; ++row) change(row, 1);
    }
    for (Index row = rows.begin; stratum + 1 < order.strata() && row < rows.end; ++row) {
      if (!order.has_leavers() || order.leaves[row] == times.end) change(row, -1);
    }
  }
  return {concordant, all};
}

}  // namespace complik
