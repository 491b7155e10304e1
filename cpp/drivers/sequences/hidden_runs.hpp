// Runs of two or three values of a hidden chain. A run's density is a mixture over its paths.
#pragma once

#include <span>

#include "densities/emissions.hpp"
#include "drivers/derivatives.hpp"
#include "drivers/parallel.hpp"

namespace complik {

/// Each path's probability, and its derivatives in the transitions, which have a row each.
/// A path is numbered by its states, as digits.
struct Paths {
  Vector value;
  RowMatrix first, second;
};

/// The scores of one group of lanes at a time, and the running sums of their derivatives.
template <class Emission, int Length>
class HiddenRuns {
 public:
  HiddenRuns(const Emission& emission, const Paths& paths, Index states)
      : emission_(emission),
        paths_(paths),
        states_(states),
        moves_(paths.first.rows()),
        size_(moves_ + states * emission.width()),
        seen_(Length, Emitted(states, emission.width(), Emission::kCurved)),
        digits_(paths.value.size()),
        joint_(digits_.size()),
        others_(digits_.size()),
        reach_(states),
        scores_(size_) {
    for (Index s = 0; s < count(); ++s) {
      for (Index t = Length, rest = s; t-- > 0; rest /= states) digits_[s][t] = rest % states;
    }
  }

  /// Finds the density and the scores of the runs with these values.
  COMPLIK_FLATTEN const std::vector<Lanes>& visit(const std::array<Lanes, Length>& y) {
    const Index width = emission_.width();
    for (int t = 0; t < Length; ++t) emission_(y[t], seen_[t]);
    Lanes density = 0.0;
    for (auto& each : reach_) each.fill(0.0);
    for (Index s = 0; s < count(); ++s) {
      unroll<Length>([&](auto t) {
        others_[s][t] = at(s, (t + 1) % Length);
        if constexpr (Length == 3) others_[s][t] = others_[s][t] * at(s, (t + 2) % Length);
        reach_[digits_[s][t]][t] += paths_.value[s] * others_[s][t];
      });
      joint_[s] = others_[s][0] * at(s, 0);
      density += paths_.value[s] * joint_[s];
    }
    density_ = density, inverse_ = 1.0 / density;
    for (Index j = 0; j < moves_; ++j) {
      Lanes slope = 0.0;
      for (Index s = 0; s < count(); ++s) slope += paths_.first(j, s) * joint_[s];
      scores_[j] = slope * inverse_;
    }
    for (Index k = 0; k < states_; ++k) {
      for (Index i = k * width; i < (k + 1) * width; ++i) {
        Lanes slope = 0.0;
        for (int t = 0; t < Length; ++t) slope += seen_[t].first[i] * reach_[k][t];
        scores_[moves_ + i] = slope * inverse_;
      }
    }
    return scores_;
  }

  void clear() {
    value_ = 0.0;
    gradient_.assign(size_, 0.0), hessian_.assign(size_ * (size_ + 1) / 2, 0.0);
    by_path_.assign(count() * (1 + Length * emission_.width()), 0.0);
  }

  /// Adds the runs last visited to the running sums.
  COMPLIK_FLATTEN void add(const Lanes weight) {
    const Index width = emission_.width();
    const Lanes scaled = weight * inverse_;
    Lanes logs = select(density_ > 0.0, log(density_), kNaN);
    for (const Emitted& each : seen_) logs += each.log_scale;
    value_ += weight * logs;
    for (Index i = 0; i < size_; ++i) {
      const Lanes score = weight * scores_[i];
      gradient_[i] += score;
      for (Index j = 0; j <= i; ++j) entry(i, j) += -score * scores_[j];
    }
    Lanes* slot = by_path_.data();
    for (Index s = 0; s < count(); ++s) {
      *slot++ += scaled * joint_[s];
      for (int t = 0; t < Length; ++t) {
        const Lanes rest = scaled * others_[s][t];
        for (Index i = 0; i < width; ++i) {
          *slot++ += rest * seen_[t].first[digits_[s][t] * width + i];
        }
      }
    }
    for (int t = 0; t < Length; ++t) {
      for (Index k = 0; Emission::kCurved && k < states_; ++k) {
        const Lanes rest = scaled * reach_[k][t];
        for (Index i = 0, own = moves_ + k * width; i < width; ++i) {
          for (Index j = 0; j <= i; ++j) {
            entry(own + i, own + j) += rest * seen_[t].second[(k * width + i) * width + j];
          }
        }
      }
      for (int u = 0; u < t; ++u) add_between(t, u, scaled);
    }
  }

  void finish(Derivatives& total) {
    const Index width = emission_.width();
    total.value += sum(value_);
    for (Index i = 0; i < size_; ++i) {
      total.gradient[i] += sum(gradient_[i]);
      for (Index j = 0; j <= i; ++j) total.hessian(i, j) += sum(entry(i, j));
    }
    const Lanes* slot = by_path_.data();
    for (Index s = 0; s < count(); ++s) {
      total.hessian.topLeftCorner(moves_, moves_) +=
          sum(*slot++) * paths_.second.col(s).reshaped(moves_, moves_);
      for (int t = 0; t < Length; ++t) {
        for (Index i = 0; i < width; ++i) {
          total.hessian.row(moves_ + digits_[s][t] * width + i).head(moves_) +=
              sum(*slot++) * paths_.first.col(s).transpose();
        }
      }
    }
  }

 private:
  Index count() const { return paths_.value.size(); }
  const Lanes& at(Index path, int t) const { return seen_[t].density[digits_[path][t]]; }
  Lanes& entry(Index i, Index j) { return hessian_[i * (i + 1) / 2 + j]; }

  /// Adds the second derivatives that take one factor from position t and one from u.
  void add_between(int t, int u, const Lanes& scaled) {
    const Index width = emission_.width();
    const auto step = [&](int v) {
      return v == Length - 1 ? 1 : v == Length - 2 ? states_ : states_ * states_;
    };
    for (Index k = 0; k < states_; ++k) {
      for (Index l = 0; l < states_; ++l) {
        const Index path = k * step(t) + l * step(u);
        Lanes rest = Length == 2 ? paths_.value[path] : 0.0;
        for (Index third = 0, v = 3 - t - u; Length == 3 && third < states_; ++third) {
          rest += paths_.value[path + third * step(v)] * seen_[v].density[third];
        }
        for (Index i = k * width; i < (k + 1) * width; ++i) {
          const Lanes left = scaled * rest * seen_[t].first[i];
          for (Index j = l * width; j < (l + 1) * width; ++j) {
            entry(moves_ + std::max(i, j), moves_ + std::min(i, j)) +=
                left * seen_[u].first[j] * (i == j ? 2.0 : 1.0);
          }
        }
      }
    }
  }

  const Emission& emission_;
  const Paths& paths_;
  Index states_, moves_, size_;
  std::vector<Emitted> seen_;
  std::vector<std::array<Index, Length>> digits_;
  /// By path: the product of its densities, and the same without each position.
  std::vector<Lanes> joint_;
  /// `reach_` is by state: the density's derivative in that state's density at each position.
  std::vector<std::array<Lanes, Length>> others_, reach_;
  std::vector<Lanes> scores_, gradient_, hessian_, by_path_;
  Lanes density_ = 0.0, inverse_ = 0.0, value_ = 0.0;
};

/// Sums the runs' log-densities, or if `scores` is given writes their gradients there, a row for
/// each parameter.
template <int Length, class Emission>
Derivatives sum_hidden_runs(const Emission& emission, const Paths& paths, Index states,
                            const std::vector<const double*>& runs, std::span<const double> weights,
                            double* scores) {
  const Index rows = weights.size(), size = paths.first.rows() + states * emission.width();
  HiddenRuns<Emission, Length> work(emission, paths, states);
  return sum_spans(rows, Derivatives(size), [&, work](Span span, Derivatives& total) mutable {
    if (scores == nullptr) work.clear();
    for (Index i = span.begin; i < span.end; i += kLanes) {
      std::array<Lanes, Length> y;
      for (int t = 0; t < Length; ++t) y[t] = load_within(runs[t], i, span.end, runs[t][i]);
      const std::vector<Lanes>& found = work.visit(y);
      if (scores == nullptr) work.add(load_within(weights.data(), i, span.end, 0));
      for (Index j = 0; scores != nullptr && j < size; ++j) {
        std::copy_n(array(found[j]).data(), std::min(kLanes, span.end - i), scores + j * rows + i);
      }
    }
    if (scores == nullptr) work.finish(total);
  });
}

}  // namespace complik
