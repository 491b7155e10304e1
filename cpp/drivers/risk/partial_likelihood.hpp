// Cox's partial likelihood, with Breslow's or Efron's rule for ties.
//
// With m the mean of x over a risk set, and Λ the hazard summed over a row's time at risk,
//
//   gradient = Σ_rows (w δ - r Λ) x,    -Hessian = Σ_rows r Λ x xᵀ - Σ_events w m mᵀ,
//
// so no risk set ever carries a matrix.
#pragma once

#include "drivers/derivatives.hpp"
#include "drivers/risk/risk_sets.hpp"

namespace complik {

/// Efron's rule takes d tied events in d steps. Step k has lost a fraction f = k / d of them, which
/// raises its hazard by a factor ρ. These are sums over the steps, times the events' mean weight.
/// Under Breslow's rule, f is always 0.
struct Steps {
  double weight = 0;
  double rho = 0, f_rho = 0;
  double rho2 = 0, f_rho2 = 0, f2_rho2 = 0;

  COMPLIK_INLINE Steps(const RiskData& data, const RiskSet& set, LogSum* logs = nullptr) {
    const Span events = data.order.events(set.time);
    const double count = static_cast<double>(events.size());
    for (Index row = events.begin; data.weights && row < events.end; ++row)
      weight += data.weights[row];
    weight = (data.weights ? weight : count) * data.time_weight(set.time);
    if (!data.efron || events.size() == 1) {
      rho = rho2 = weight;
      return;
    }
    const double share = set.tied.risk / set.all.risk, each = weight / count, step = 1 / count;
    for (Index k = 0; k < events.size(); ++k) {
      const double f = static_cast<double>(k) * step, raised = 1 / (1 - f * share);
      if (logs) logs->add(each, raised);
      const double once = each * raised, twice = once * raised;
      rho += once, f_rho += f * once;
      rho2 += twice, f_rho2 += f * twice, f2_rho2 += f * f * twice;
    }
  }
};

/// Adds the log partial likelihood to `total`, and finds each time's hazard.
inline void add_value(const RiskData& data, const RiskSets& sets, RangeSums& hazards,
                      Derivatives& total) {
  total.value += sum_items(sets.chunks(), 0.0, [&](Index chunk, double& value) {
    LogSum logs;
    sets.sweep<false>(chunk, [&](const RiskSet& set) {
      const Span events = data.order.events(set.time);
      const double inverse = 1 / set.all.risk;
      *hazards.at(set.time) = Steps(data, set, &logs).rho * inverse;
      for (Index row = events.begin; row < events.end; ++row) {
        const double chance = sets.risk(row) * inverse, weight = data.weight(row);
        logs.add(weight * data.time_weight(set.time), data.weights ? chance / weight : chance);
      }
    });
    value += logs.total();
  });
}

/// One chunk's share of the derivatives. Rows and means wait in blocks, to be multiplied together.
class DerivativeSweep {
 public:
  DerivativeSweep(const RiskData& data, const RiskSets& sets, const RangeSums& hazards, Index chunk)
      : data_(data),
        sets_(sets),
        hazards_(hazards),
        next_row_(data.order.rows_of(sets.times_of(chunk)).begin),
        gradient_(Vector::Zero(padded_width(data.width))),
        of_rows_(data.width),
        of_means_(data.width),
        means_(Vector::Zero(kRows * data.width + kRowSlack)) {
    sets.sweep<true>(chunk, [&](const RiskSet& set) { add_time(set); });
    flush_rows();
    flush_means();
  }

  /// `gross` gathers the Hessian's diagonal before cancellation.
  void add_to(Derivatives& total, Vector& gross) const {
    const Matrix of_rows = of_rows_.total();
    total.gradient += gradient_.head(data_.width);
    total.hessian += of_means_.total() - of_rows;
    gross += of_rows.diagonal();
  }

 private:
  static constexpr Index kRows = 128;

  void add_time(const RiskSet& set) {
    const Steps steps(data_, set);
    const double inverse = 1 / set.all.risk;
    const Span joining = data_.order.joining(set.time), events = data_.order.events(set.time);
    for (Index row = joining.begin; row < joining.end; ++row) {
      const bool is_event = row >= events.begin;
      const double risk = sets_.risk(row), weight = data_.weight(row);
      double hazard = (steps.rho - (is_event ? steps.f_rho : 0)) * inverse;
      hazards_.visit(row, set.time + 1, set.stratum_end, data_.weights ? risk / weight : risk,
                     [&](double sign, const double* part) { hazard += sign * *part; });
      expected_[rows_] = risk * hazard;
      residual_[rows_] = (is_event ? weight * data_.time_weight(set.time) : 0) - risk * hazard;
      if (++rows_ == kRows) flush_rows();
    }
    if (steps.f_rho2 == 0) return add_mean(steps.rho2, inverse, set.all, 0, set.tied);
    // The steps' means lie on a line, so their outer products add up to just two.
    const double lean = steps.f_rho2 / steps.rho2;
    add_mean(steps.rho2, inverse, set.all, -lean * inverse, set.tied);
    add_mean(steps.f2_rho2 - lean * steps.f_rho2, inverse, set.tied, 0, set.tied);
  }

  void add_mean(double weight, double a, const RiskSum& first, double b, const RiskSum& second) {
    double* mean = means_.data() + waiting_means_ * data_.width;
    copy_row(a, first.moment.data(), data_.width, mean);
    if (b != 0) add_row(b, second.moment.data(), data_.width, mean);
    mean_weights_[waiting_means_] = weight;
    if (++waiting_means_ == kRows) flush_means();
  }

  COMPLIK_OUTLINE void flush_rows() {
    const Span rows{next_row_, next_row_ + rows_};
    of_rows_.add(data_.x(rows.begin), expected_.data(), rows_);
    add_rows(data_.x(rows.begin), residual_.data(), rows_, data_.width, gradient_.data());
    next_row_ += std::exchange(rows_, 0);
  }

  COMPLIK_OUTLINE void flush_means() {
    of_means_.add(means_.data(), mean_weights_.data(), std::exchange(waiting_means_, 0));
  }

  const RiskData& data_;
  const RiskSets& sets_;
  const RangeSums& hazards_;
  Index next_row_, rows_ = 0, waiting_means_ = 0;
  Vector gradient_;
  OuterProducts of_rows_, of_means_;
  Vector means_;
  std::array<double, kRows> expected_, residual_, mean_weights_;
};

inline Derivatives partial_likelihood(const RiskData& data, const Vector& beta,
                                      bool differentiate) {
  const RiskSets sets(data, beta, differentiate);
  RangeSums hazards(data.order, 1);
  Derivatives total(data.width);
  add_value(data, sets, hazards, total);
  if (!differentiate) return total;
  hazards.accumulate();
  struct Sums : Derivatives {
    Vector gross = Vector::Zero(gradient.size());
    void operator+=(const Sums& other) { Derivatives::operator+=(other), gross += other.gross; }
  };
  const Sums sums =
      sum_items(sets.chunks(), Sums{Derivatives(data.width)}, [&](Index chunk, Sums& own) {
        DerivativeSweep(data, sets, hazards, chunk).add_to(own, own.gross);
      });
  total += sums;
  // A covariate that never varies within a risk set leaves only rounding error.
  for (Index j = 0; j < data.width; ++j) {
    if (!(-total.hessian(j, j) < 1e-11 * sums.gross[j])) continue;
    total.gradient[j] = 0;
    total.hessian.row(j).setZero();
    total.hessian.col(j).setZero();
  }
  return total;
}

}  // namespace complik
