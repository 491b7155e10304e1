// The discrete conditional likelihood: d tied events are one of the subsets of d rows at risk.
#pragma once

#include "drivers/derivatives.hpp"
#include "drivers/risk/risk_data.hpp"

namespace complik {

/// For each k, the law of Σ x over a subset of k rows, drawn with chance ∝ exp(Σ η), as rows come.
///
/// Let B_k be the sum of exp(Σ η) over those subsets. Only B_(k-1) / B_k is held, with the law's
/// mean and covariance, so nothing overflows and nothing is subtracted.
class SubsetLaws {
 public:
  explicit SubsetLaws(Index width) : gap_(width) {}

  void reset(Index largest) {
    const Index p = gap_.size();
    rows_ = 0;
    ratios_.assign(largest + 1, 0.0);
    means_.setZero(p, largest + 1);
    covariances_.setZero(p * p, largest + 1);
  }

  /// Subsets that are too small to reach `needed` with the `remaining` rows get only their ratio.
  void add(double risk, const double* x, Index needed, Index remaining) {
    const Index p = gap_.size();
    ++rows_;
    for (Index k = std::min<Index>(rows_, std::ssize(ratios_) - 1); k > 0; --k) {
      const double odds = risk * ratios_[k], grown = 1 + risk * ratios_[k - 1];
      const double without = k == rows_ ? 0 : 1 / (1 + odds),
                   with = k == rows_ ? 1 : odds * without;
      ratios_[k] = k == rows_ ? grown / risk : ratios_[k] * without * grown;
      if (k + remaining < needed) continue;
      gap_ = means_.col(k - 1) + Eigen::Map<const Vector>(x, p) - means_.col(k);
      means_.col(k) += with * gap_;
      for (Index j = 0; j < p; ++j) {
        double* own = &covariances_(j * p, k);
        const double *smaller = &covariances_(j * p, k - 1), spread = with * without * gap_[j];
        for (Index i = j; i < p; ++i)
          own[i] = without * own[i] + with * smaller[i] + spread * gap_[i];
      }
    }
  }

  /// Adds `weight` times -log B_k and its derivatives.
  void subtract_normalizer(Index k, double weight, Derivatives& total) const {
    for (Index i = 1; i <= k; ++i) total.value += weight * std::log(ratios_[i]);
    total.gradient -= weight * means_.col(k);
    total.hessian -= weight * covariances_.col(k).reshaped(gap_.size(), gap_.size());
  }

 private:
  Index rows_ = 0;
  std::vector<double> ratios_;
  Matrix means_, covariances_;
  Vector gap_;
};

/// Each stratum's gradient goes to a row of `scores`. A stratum's rows must share one weight.
inline Derivatives exact_likelihood(const RiskData& data, const Vector& beta, double* scores) {
  const RiskOrder& order = data.order;
  const Index p = data.width;
  const auto body = [&, laws = SubsetLaws(p), own = Derivatives(p), eta = Vector(),
                     live = std::vector<Index>()](Index stratum, Derivatives& total) mutable {
    const Span times = order.times_of(stratum), rows = order.rows_of(times);
    eta.noalias() = data.x(rows) * beta;
    if (data.offset) eta += Eigen::Map<const Vector>(data.offset + rows.begin, rows.size());
    eta.array() -= (eta.maxCoeff() + eta.minCoeff()) / 2;
    own.value = 0, own.gradient.setZero(), own.hessian.setZero();
    Index largest = 0;
    for (Index time = times.begin; time < times.end; ++time)
      largest = std::max(largest, order.events(time).size());
    for (Index time = times.begin; time < times.end; ++time) {
      // Risk sets are nested unless rows leave, and then the laws must be built anew.
      const Span events = order.events(time);
      if (time == times.begin) live.clear();
      const bool anew = time == times.begin || order.leaving({time, time + 1}).size() > 0;
      if (anew) {
        laws.reset(largest);
        std::erase_if(live, [&](Index row) { return order.leaves[row] <= time; });
      }
      const Index first = anew ? 0 : std::ssize(live);
      for (Index row = order.joining(time).begin; row < events.end; ++row) live.push_back(row);
      for (Index i = first; i < std::ssize(live); ++i) {
        if (i % 64 == 63 || time % 1024 == 1023) check_interrupt();
        laws.add(std::exp(eta[live[i] - rows.begin]), data.x(live[i]),
                 times.size() == 1 ? largest : 0, std::ssize(live) - i - 1);
      }
      const double weight = data.weight(rows.begin) * data.time_weight(time);
      own.value += weight * eta.segment(events.begin - rows.begin, events.size()).sum();
      own.gradient += weight * data.x(events).colwise().sum();
      laws.subtract_normalizer(events.size(), weight, own);
    }
    Eigen::Map<Vector>(scores + stratum * p, p) = own.gradient;
    total += own;
  };
  return sum_items(order.stratum_chunks(), Derivatives(p), body);
}

}  // namespace complik
