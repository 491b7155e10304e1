// The most probable values of normal factors, given ordinal answers that cut their combinations.
#pragma once

#include <vector>

#include "math/normal.hpp"
#include "math/products.hpp"

namespace complik {

/// log P(low < Z + x <= high), as a function of x.
COMPLIK_OUTLINE Jet<1> log_answer(const Lanes& low, const Lanes& high, const Lanes& x) {
  const auto end = [&](const Lanes& cut) { return -variable<0>(min(max(x - cut, -1e3), 1e3)); };
  return log_normal_interval(end(low), end(high));
}

/// Maps each item's level, or -1 for no answer, to the factors.
class FactorScores {
 public:
  /// An item's cuts and `slopes` are in units of its own noise. `prior` is the factors' precision.
  FactorScores(std::vector<Vector> cuts, const Matrix& slopes, const Matrix& prior)
      : cuts_(std::move(cuts)),
        slopes_(slopes),
        prior_(prior),
        low_(cuts_.size()),
        high_(cuts_.size()),
        system_(prior.rows() * (prior.rows() + 1)) {}

  void operator()(const Lanes* levels, Lanes* scores) {
    Mask unanswered = is_number(0.0);
    for (Index j = 0; j < slopes_.rows(); ++j) {
      low_[j] = -kInfinity, high_[j] = kInfinity;
      for (Index k = 0; k < cuts_[j].size(); ++k) {
        high_[j] = select(levels[j] == static_cast<double>(k), cuts_[j][k], high_[j]);
        low_[j] = select(levels[j] == k + 1.0, cuts_[j][k], low_[j]);
      }
      unanswered = unanswered & (levels[j] < 0.0);
    }
    std::fill_n(scores, factors(), 0.0);
    for (int round = 0; round < 100; ++round) {
      set_up(scores);
      solve();
      Lanes size = 0.0;
      for (Index f = 0; f < factors(); ++f) size = max(size, abs(step(f)));
      for (Index f = 0; f < factors(); ++f) scores[f] += step(f) / max(size, 1.0);
      if (!any(size > 1e-8)) break;
    }
    for (Index f = 0; f < factors(); ++f) scores[f] = select(unanswered, kNaN, scores[f]);
  }

 private:
  Index factors() const { return prior_.rows(); }
  /// The curvature's upper triangle, and then a column for the slope, which becomes Newton's step.
  Lanes& entry(Index f, Index g) { return system_[f * (factors() + 1) + g]; }
  Lanes& step(Index f) { return entry(f, factors()); }

  void set_up(const Lanes* scores) {
    for (Index f = 0; f < factors(); ++f) {
      step(f) = 0.0;
      for (Index g = 0; g < factors(); ++g) {
        entry(f, g) = prior_(f, g), step(f) += -prior_(f, g) * scores[g];
      }
    }
    for (Index j = 0; j < slopes_.rows(); ++j) {
      Lanes mean = 0.0;
      for (Index f = 0; f < factors(); ++f) mean += slopes_(j, f) * scores[f];
      const Jet<1> term = log_answer(low_[j], high_[j], mean);
      for (Index f = 0; f < factors(); ++f) {
        if (slopes_(j, f) == 0) continue;
        step(f) += slopes_(j, f) * term.first[0];
        for (Index g = f; g < factors(); ++g) {
          entry(f, g) += -slopes_(j, f) * slopes_(j, g) * term.second[0];
        }
      }
    }
  }

  /// Each lane has a system of its own, which is definite and so needs no pivoting.
  void solve() {
    for (Index f = 0; f < factors(); ++f) {
      for (Index g = f + 1; g < factors(); ++g) {
        const Lanes share = -entry(f, g) / entry(f, f);
        for (Index h = g; h <= factors(); ++h) entry(g, h) += share * entry(f, h);
      }
    }
    for (Index f = factors() - 1; f >= 0; --f) {
      for (Index g = f + 1; g < factors(); ++g) step(f) += -entry(f, g) * step(g);
      step(f) = step(f) / entry(f, f);
    }
  }

  std::vector<Vector> cuts_;
  Matrix slopes_, prior_;
  std::vector<Lanes> low_, high_, system_;
};

}  // namespace complik
