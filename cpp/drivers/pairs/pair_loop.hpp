// The pair loop: Σ weight · log f(pair) + Σ weight · log f(site), and the chain rule back to
// theta = (coefficients, the density's shared parameters).
//
// Derivatives in the predictors are first added up by site. A pair then costs O(p), and only a site
// costs O(p²).
#pragma once

#include "drivers/derivatives.hpp"
#include "drivers/pairs/pairing.hpp"
#include "math/jet.hpp"

namespace complik {

struct PairData {
  Units units;
  const double* response;
  Eigen::Map<const RowMatrix> design;
  const double* offset;          // May be null.
  const double* margin_weights;  // By site. Null if there are no marginal terms.
  const double* pair_weights;    // By unit.
  const double* unit_factors;    // By unit, multiplying all of its terms.
};

/// The totals, or on request each unit's share of them. A unit may have several records.
struct PairTotals : Derivatives {
  std::vector<Index> units;
  std::vector<double> by_unit;  // For each of `units`, the score and perhaps the Hessian.

  using Derivatives::Derivatives;

  PairTotals& operator+=(const PairTotals& other) {
    Derivatives::operator+=(other);
    units.insert(units.end(), other.units.begin(), other.units.end());
    by_unit.insert(by_unit.end(), other.by_unit.begin(), other.by_unit.end());
    return *this;
  }
};

enum class ByUnit { kNothing, kScores, kScoresAndHessians };

template <class Density>
class PairLoop {
  static constexpr int kShared = Density::kShared;
  static constexpr int kSharedPairs = kShared * (kShared + 1) / 2;

  /// The derivatives that have come to one site. Those in the shared parameters alone go to a
  /// pair's first site, so that they reach the right unit.
  struct Received {
    double value, slope, curvature;
    std::array<double, kShared> mixed, shared;
    std::array<double, kSharedPairs> shared_curvature;
  };

 public:
  PairLoop(const PairData& data, const Vector& theta, ByUnit by_unit)
      : data_(data), theta_(theta), by_unit_(by_unit), p_(data.design.cols()) {}

  template <class Pairing>
  void add_patch(const Pairing& pairing, Index patch, PairTotals& total) {
    pairing.walk(
        patch, sites_, [&] { gather(); },
        [&](Index a, Index b, double weight) {
          first_[waiting_] = a;
          second_[waiting_] = b;
          weight_[waiting_] = weight * pair_weight_[a];
          if (++waiting_ == kBlock) flush<true>();
        });
    flush<true>();
    chain_rule(total);
  }

  void add_margins(Span span, PairTotals& total) {
    sites_.clear();
    for (Index s = span.begin; s < span.end; ++s) sites_.push_back(s);
    gather();
    for_each_part({0, span.size()}, kBlock, [&](Span block) {
      for (Index i = 0; i < block.size(); ++i) {
        const Index a = first_[i] = block.begin + i;
        weight_[i] = data_.margin_weights[sites_[a]] * data_.unit_factors[unit_[a]];
      }
      waiting_ = block.size();
      flush<false>();
    });
    chain_rule(total);
  }

 private:
  void gather() {
    const Index count = std::ssize(sites_);
    for (auto* values : {&y_, &eta_, &pair_weight_}) values->resize(count);
    unit_.resize(count);
    x_.resize(count, p_);
    cross_.setZero(count, p_);
    received_.assign(count, Received{});
    for (Index a = 0, unit = count > 0 ? data_.units.of(sites_[0]) : 0; a < count; ++a) {
      const Index site = sites_[a];
      if (site >= data_.units.span(unit).end) ++unit;
      if (site >= data_.units.span(unit).end) unit = data_.units.of(site);
      unit_[a] = unit;
      pair_weight_[a] = data_.pair_weights[unit] * data_.unit_factors[unit];
      y_[a] = data_.response[site];
      x_.row(a) = data_.design.row(site);
      eta_[a] = x_.row(a).dot(theta_.head(p_)) + (data_.offset ? data_.offset[site] : 0);
    }
  }

  /// Evaluates the waiting pairs, or single sites, and hands their derivatives to the sites.
  template <bool kPairs>
  COMPLIK_OUTLINE void flush() {
    for (Index i = waiting_; i % kLanes != 0; ++i) {  // Spare lanes repeat a term, harmlessly.
      first_[i] = first_[0];
      second_[i] = second_[0];
    }
    for (Index begin = 0; begin < waiting_; begin += kLanes) {
      const auto pick = [&](const std::vector<double>& values, const auto& positions) {
        std::array<double, kLanes> picked;
        for (Index i = 0; i < kLanes; ++i) picked[i] = values[positions[begin + i]];
        return Lanes::load(picked.data());
      };
      const auto term = [&]<int... S>(std::integer_sequence<int, S...>) {
        const auto eta1 = variable<0>(pick(eta_, first_));
        if constexpr (kPairs) {
          return Density::log_density(pick(y_, first_), pick(y_, second_), eta1,
                                      variable<1>(pick(eta_, second_)),
                                      variable<2 + S>(theta_[p_ + S])...);
        } else {
          return Density::log_margin(pick(y_, first_), eta1, variable<2 + S>(theta_[p_ + S])...);
        }
      }(std::make_integer_sequence<int, kShared>{});
      scatter<kPairs>(Lanes::load(&weight_[begin]) * term, begin,
                      std::min(kLanes, waiting_ - begin));
    }
    waiting_ = 0;
  }

  template <bool kPairs, class Term>
  void scatter(const Term& term, Index begin, Index count) {
    const auto hand_over = [&](const auto& derivative, const auto& positions, const auto& field) {
      if constexpr (!std::is_same_v<std::decay_t<decltype(derivative)>, Zero>) {
        const auto values = array(derivative);
        for (Index i = 0; i < count; ++i) field(received_[positions[begin + i]]) += values[i];
      }
    };
    hand_over(term.value, first_, [](Received& r) -> double& { return r.value; });
    unroll<kShared>([&]<class S>(S s) {
      constexpr auto kVariable = by<2 + S::value>;
      hand_over(term.d(kVariable), first_, [=](Received& r) -> double& { return r.shared[s]; });
      unroll<S::value + 1>([&]<class T>(T t) {
        hand_over(term.d(kVariable, by<2 + T::value>), first_,
                  [=](Received& r) -> double& { return r.shared_curvature[s * (s + 1) / 2 + t]; });
      });
    });
    if (p_ == 0) return;
    unroll<kPairs ? 2 : 1>([&](auto side) {
      const auto& positions = side == 0 ? first_ : second_;
      hand_over(term.d(side), positions, [](Received& r) -> double& { return r.slope; });
      hand_over(term.d(side, side), positions, [](Received& r) -> double& { return r.curvature; });
      unroll<kShared>([&]<class S>(S s) {
        hand_over(term.d(by<2 + S::value>, side), positions,
                  [=](Received& r) -> double& { return r.mixed[s]; });
      });
    });
    if constexpr (kPairs) {
      const auto across = array(term.d(by<0>, by<1>));
      for (Index i = 0; i < count; ++i) {
        cross_.row(first_[begin + i]) += across[i] * x_.row(second_[begin + i]);
      }
    }
  }

  void chain_rule(PairTotals& total) {
    const Index count = std::ssize(sites_), size = theta_.size();
    // Now the coefficients' block is xᵀ cross + crossᵀ x.
    for (Index a = 0; a < count && p_ > 0; ++a)
      cross_.row(a) += received_[a].curvature / 2 * x_.row(a);
    if (by_unit_ == ByUnit::kNothing) return fold({0, count}, true, total);
    Derivatives own(size);
    for (Index begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && unit_[end] == unit_[begin]) ++end;
      own.gradient.setZero();
      own.hessian.setZero();
      fold({begin, end}, by_unit_ == ByUnit::kScoresAndHessians, own);
      // The tiles of a large unit follow each other, and add to one record.
      const Index length = by_unit_ == ByUnit::kScores ? size : size + size * size;
      if (total.units.empty() || total.units.back() != unit_[begin]) {
        total.units.push_back(unit_[begin]);
        total.by_unit.resize(total.by_unit.size() + length);
      }
      Eigen::Map<Vector> record(total.by_unit.data() + total.by_unit.size() - length, length);
      record.head(size) += own.gradient;
      if (length > size) record.tail(size * size) += symmetric_from_lower(own.hessian).reshaped();
    }
  }

  void fold(Span span, bool with_hessian, Derivatives& sums) const {
    for (Index a = span.begin; a < span.end; ++a) {
      const Received& r = received_[a];
      sums.value += r.value;
      sums.gradient.head(p_) += r.slope * x_.row(a);
      for (int s = 0, entry = 0; s < kShared; ++s) {
        sums.gradient[p_ + s] += r.shared[s];
        if (!with_hessian) continue;
        sums.hessian.row(p_ + s).head(p_) += r.mixed[s] * x_.row(a);
        for (int t = 0; t <= s; ++t) sums.hessian(p_ + s, p_ + t) += r.shared_curvature[entry++];
      }
    }
    if (!with_hessian || p_ == 0) return;
    const Matrix half = x_.middleRows(span.begin, span.size()).transpose() *
                        cross_.middleRows(span.begin, span.size());
    sums.hessian.topLeftCorner(p_, p_) += half + half.transpose();
  }

  const PairData& data_;
  const Vector& theta_;
  const ByUnit by_unit_;
  const Index p_;
  // The patch's sites.
  std::vector<Index> sites_, unit_;
  std::vector<double> y_, eta_, pair_weight_;
  RowMatrix x_, cross_;
  std::vector<Received> received_;
  // The terms that wait to be evaluated together.
  std::array<Index, kBlock> first_{}, second_{};
  std::array<double, kBlock> weight_{};
  Index waiting_ = 0;
};

/// The density of a pair's difference, for families that state one.
template <class Density>
struct Difference : Density {
  static auto log_density(const auto&... arguments) {
    return Density::log_difference(arguments...);
  }
};

template <class Density, class Pairing>
PairTotals sum_pairs(const Pairing& pairing, const PairData& data, const Vector& theta,
                     ByUnit by_unit) {
  const PairTotals zero(theta.size());
  PairLoop<Density> loop(data, theta, by_unit);
  PairTotals total = sum_items(
      Chunks{pairing.patch_count(), 4}, zero,
      [&, loop](Index patch, PairTotals& sums) mutable { loop.add_patch(pairing, patch, sums); });
  if (data.margin_weights == nullptr) return total;
  return total += sum_spans(data.units.sites(), zero, [loop](Span span, PairTotals& sums) mutable {
           loop.add_margins(span, sums);
         });
}

}  // namespace complik
