// What a fitted Cox model says of each time and of each row.
#pragma once

#include "drivers/risk/partial_likelihood.hpp"

namespace complik {

/// Over one time's steps: Σ weight · (a · mean over the risk set - b · the tied rows' share of it).
inline void mix_means(const RiskSet& set, Index width, double a, double b, double* out) {
  const double inverse = 1 / set.all.risk;
  for (Index j = 0; j < width; ++j) out[j] = a * (set.all.moment[j] * inverse);
  for (Index j = 0; b != 0 && j < width; ++j) out[j] -= b * (set.tied.moment[j] * inverse);
}

/// Fills a row for each time: the log of the risk set's sum; and, times that sum, the hazard, its
/// variance (times the sum again) and the hazard-weighted mean of x. The events' mean of x follows.
inline void summarize_times(const RiskData& data, const Vector& beta, double* out) {
  const RiskSets sets(data, beta, true);
  const Index p = data.width;
  for_each_item(sets.chunks(), [&](Index chunk, Index) {
    sets.sweep<true>(chunk, [&](const RiskSet& set) {
      const Steps steps(data, set);
      double* row = out + set.time * (3 + 2 * p);
      row[0] = std::log(set.all.risk) + sets.shift();
      row[1] = steps.rho;
      row[2] = steps.rho2;
      mix_means(set, p, steps.rho2, steps.f_rho2, row + 3);
      mix_means(set, p, steps.rho / steps.weight, steps.f_rho / steps.weight, row + 3 + p);
    });
  });
}

/// Fills a row for each row: its martingale residual and then `p` score residuals, unweighted.
inline void find_residuals(const RiskData& data, const Vector& beta, Index p, double* out) {
  const RiskSets sets(data, beta, true);
  const RiskOrder& order = data.order;
  const auto relative_risk = [&](Index row) { return sets.risk(row) / data.weight(row); };
  // Takes away what a row was expected to add, given the hazard and the hazard-weighted mean.
  const auto compensate = [&](Index row, double factor, const double* hazard) {
    double* residual = out + row * (1 + p);
    const double* x = data.x(row);
    residual[0] -= factor * hazard[0];
    for (Index j = 0; j < p; ++j) residual[1 + j] -= factor * (x[j] * hazard[0] - hazard[1 + j]);
  };
  RangeSums hazards(order, 1 + p);
  for_each_item(sets.chunks(), [&](Index chunk, Index) {
    Vector mean(p), tied_hazard(1 + p);
    sets.sweep<true>(chunk, [&](const RiskSet& set) {
      const Steps steps(data, set);
      const double inverse = 1 / set.all.risk;
      double* hazard = hazards.at(set.time);
      hazard[0] = steps.rho * inverse;
      mix_means(set, p, steps.rho2 * inverse, steps.f_rho2 * inverse, hazard + 1);
      // A tied row is at risk for only 1 - f of each step.
      tied_hazard[0] = (steps.rho - steps.f_rho) * inverse;
      mix_means(set, p, (steps.rho2 - steps.f_rho2) * inverse,
                (steps.f_rho2 - steps.f2_rho2) * inverse, tied_hazard.data() + 1);
      mix_means(set, p, steps.rho / steps.weight, steps.f_rho / steps.weight, mean.data());
      for (Index row = order.joining(set.time).begin; row < order.joining(set.time).end; ++row) {
        const bool is_event = row >= order.events(set.time).begin;
        double* residual = out + row * (1 + p);
        residual[0] = is_event;
        for (Index j = 0; j < p; ++j) residual[1 + j] = is_event ? data.x(row)[j] - mean[j] : 0;
        compensate(row, relative_risk(row), is_event ? tied_hazard.data() : hazard);
      }
    });
  });
  hazards.accumulate();
  for_each_item(sets.chunks(), [&](Index chunk, Index) {
    const Span times = sets.times_of(chunk);
    for (Index time = times.begin, stratum = order.stratum_of(time); time < times.end; ++time) {
      if (time == order.stratum_starts[stratum + 1]) ++stratum;
      for (Index row = order.joining(time).begin; row < order.joining(time).end; ++row) {
        const double risk = relative_risk(row);
        hazards.visit(row, time + 1, order.times_of(stratum).end, risk,
                      [&](double sign, const double* part) { compensate(row, sign * risk, part); });
      }
    }
  });
}

}  // namespace complik
