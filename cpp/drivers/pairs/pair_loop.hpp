// The pair loop: Σ weight · log f(pair), and the chain rule back to the parameters.
//
// Derivatives in the predictors are first added up by site. A pair then costs O(p), and only a site
// costs O(p²).
#pragma once

#include "drivers/derivatives.hpp"
#include "drivers/pairs/pair_block.hpp"

namespace complik {

/// What is wanted, as `complik._objectives.pair_sum` numbers it.
enum class Wanted {
  kTotals,
  kUnitScores,     // A pair whose sites are in two units gives half of its own part to each.
  kUnitHessians,   // No pair may join two units.
  kTotalsAndSites  // By site variable: the slope, and that slope's derivatives in the link.
};

/// The totals, and records by unit or by site. A key may have several records.
struct PairTotals : Derivatives {
  std::vector<Index> keys;
  std::vector<double> records;

  using Derivatives::Derivatives;

  PairTotals& operator+=(const PairTotals& other) {
    Derivatives::operator+=(other);
    keys.insert(keys.end(), other.keys.begin(), other.keys.end());
    records.insert(records.end(), other.records.begin(), other.records.end());
    return *this;
  }
};

class PairLoop {
 public:
  PairLoop(const PairData& data, const Vector& theta, Wanted wanted)
      : data_(data),
        wanted_(wanted),
        block_(data, theta),
        p_(data.coefficients),
        q_(theta.size() - p_),
        k_(block_.signature.per_site),
        pulled_(q_ + 1),
        site_numbers_(data.sites),
        record_numbers_(wanted == Wanted::kTotals ? 0 : data.sites) {}

  void add(const Pairing& pairing, Index number, PairTotals& total) {
    patch_.clear();
    pairing.cut(number, site_numbers_, patch_);
    if (patch_.size() == 0) return;
    block_.load(patch_);
    const Index sites = std::ssize(patch_.sites);
    received_.setZero(sites * k_, 1 + q_ + k_);
    if (wanted_ == Wanted::kUnitScores) return add_unit_scores(total);
    cross_.setZero(sites * k_, padded_width(p_));
    if (wanted_ == Wanted::kUnitHessians) return add_unit_hessians(total);
    add_derivatives({0, patch_.size()}, {0, sites}, total);
    for (Index s = 0; s < sites && wanted_ == Wanted::kTotalsAndSites; ++s) {
      record(patch_.sites[s], k_ * (1 + q_), total) +=
          received_.block(s * k_, 0, k_, 1 + q_).reshaped<Eigen::RowMajor>();
    }
  }

 private:
  Eigen::Map<Vector> record(Index key, Index length, PairTotals& total) {
    const Index position = record_numbers_.position(key, total.keys);
    total.records.resize(total.keys.size() * length);
    return {total.records.data() + position * length, length};
  }

  /// Adds `columns_` to the rows of `received_` that belong to one variable of one side.
  COMPLIK_OUTLINE void scatter(Index side, Index variable) {
    const Index stride = received_.cols() * k_, real = block_.real;
    const std::int32_t* at = block_.members[side].data();
    const auto group = [&]<int Width>(std::integral_constant<int, Width>, Index first) {
      double* to = &received_(variable, first);
      std::array<const double*, Width> from;
      std::copy_n(columns_.begin() + first, Width, from.begin());
      for (Index i = 0; i < real; ++i) {
        double* row = to + at[i] * stride;
        unroll<Width>([&](auto c) { row[c] += from[c][i]; });
      }
    };
    constexpr Index kMost = 6;
    for (Index first = 0; first < std::ssize(columns_); first += kMost) {
      unroll<kMost>([&]<class W>(W) {
        if (std::min(kMost, std::ssize(columns_) - first) == W::value + 1) {
          group(by<W::value + 1>, first);
        }
      });
    }
  }

  void add_unit_scores(PairTotals& total) {
    const Signature& layout = block_.signature;
    for_each_part({0, patch_.size()}, kPairBlock, [&](Span pairs) {
      block_.gather(pairs.begin, pairs.size());
      block_.evaluate(Order::kFirst);
      block_.pull_back([&](Index v) { return layout.first(v); }, q_, pulled_, 0);
      for (Index v = 0; v < 2 * k_; ++v) {
        columns_.assign(1, block_.out[layout.first(v)]);
        for (Index j = 0; j < q_ && v % k_ == 0; ++j) columns_.push_back(pulled_[j]);
        scatter(v / k_, v % k_);
      }
    });
    for (Index row = 0; row < received_.rows(); ++row) {
      auto score = record(data_.units[patch_.sites[row / k_]], p_ + q_, total);
      for (Index j = 0; j < p_; ++j) score[j] += received_(row, 0) * block_.rows()(row, j);
      for (Index j = 0; j < q_; ++j) score[p_ + j] += received_(row, 1 + j) / 2;
      if (block_.has_margins() && row % k_ == 0)
        block_.margins.add_own_score(row / k_, score.data());
    }
  }

  void add_unit_hessians(PairTotals& total) {
    const auto unit_of = [&](Index pair) { return data_.units[patch_.sites[patch_.first[pair]]]; };
    for (Index begin = 0, end = 0; begin < patch_.size(); begin = end) {
      Span sites{patch_.first[begin], 0};
      for (; end < patch_.size() && unit_of(end) == unit_of(begin); ++end) {
        const auto [low, high] = std::minmax(patch_.first[end], patch_.second[end]);
        sites = {std::min<Index>(sites.begin, low), std::max<Index>(sites.end, high + 1)};
      }
      Derivatives own(p_ + q_);
      add_derivatives({begin, end}, sites, own);
      record(unit_of(begin), own.hessian.size(), total) +=
          symmetric_from_lower(own.hessian).reshaped();
    }
  }

  void add_derivatives(Span all, Span sites, Derivatives& sums) {
    for_each_part(all, kPairBlock, [&](Span pairs) {
      block_.gather(pairs.begin, pairs.size());
      block_.evaluate(Order::kSecond);
      add_link_derivatives(sums);
      if (p_ > 0) hand_to_sites();
    });
    if (block_.has_margins()) {
      block_.margins.add_rest(
          sites, [&](Index s, Index v) { return received_(s * k_ + v, 0); }, sums);
    }
    if (p_ == 0) return;
    const Index first = sites.begin * k_, count = sites.size() * k_;
    const RowMatrix& x = block_.rows();
    // Now the coefficients' block is xᵀ cross + crossᵀ x.
    for (Index row = first; row < first + count; ++row) {
      for (Index l = 0; l < k_; ++l) {
        add_row(received_(row, 1 + q_ + l) / 2, &x(row - row % k_ + l, 0), p_, &cross_(row, 0));
      }
    }
    products_.setZero(1 + q_ + p_, x.cols());
    for (Index row = first; row < first + count; ++row) {
      for (Index j = 0; j <= q_; ++j) add_row(received_(row, j), &x(row, 0), p_, &products_(j, 0));
      for (Index j = 0; j < p_ && p_ <= kFewCoefficients; ++j) {
        add_row(cross_(row, j), &x(row, 0), p_, &products_(1 + q_ + j, 0));
      }
    }
    auto half = products_.block(1 + q_, 0, p_, p_);
    if (p_ > kFewCoefficients) {
      half.noalias() = cross_.block(first, 0, count, p_).transpose() * x.block(first, 0, count, p_);
    }
    sums.gradient.head(p_) += products_.row(0).head(p_);
    sums.hessian.bottomLeftCorner(q_, p_) += products_.block(1, 0, q_, p_);
    sums.hessian.topLeftCorner(p_, p_) += half + half.transpose();
  }

  void add_link_derivatives(Derivatives& sums) {
    const Signature& layout = block_.signature;
    const Index lanes = block_.lanes, offset = 2 * k_;
    const Sheet& out = block_.out;
    // Two appearances of one parameter meet twice on the diagonal.
    const auto add = [&](Index i, Index j, bool same_appearance, double x) {
      sums.hessian(p_ + std::max(i, j), p_ + std::min(i, j)) +=
          i == j && !same_appearance ? 2 * x : x;
    };
    sums.value += product_sum(lanes, out[0]);
    const auto& slopes = block_.link.slopes();
    for (std::size_t u = 0; u < slopes.size(); ++u) {
      const auto& a = slopes[u];
      sums.gradient[p_ + a.parameter] +=
          product_sum(lanes, out[layout.first(offset + a.variable)], a.column);
      for (std::size_t v = 0; v <= u; ++v) {
        const auto& b = slopes[v];
        const double* bend = out[layout.second(offset + a.variable, offset + b.variable)];
        add(a.parameter, b.parameter, u == v, product_sum(lanes, bend, a.column, b.column));
      }
    }
    block_.link.add_curvature(out[layout.first(offset)], lanes, add);
  }

  void hand_to_sites() {
    const Signature& layout = block_.signature;
    const Sheet& out = block_.out;
    for (Index v = 0; v < (data_.is_marginal ? k_ : 2 * k_); ++v) {
      block_.pull_back([&](Index m) { return layout.second(m, v); }, q_, pulled_, 0);
      columns_.assign(1, out[layout.first(v)]);
      for (Index j = 0; j < q_; ++j) columns_.push_back(pulled_[j]);
      for (Index l = 0; l < k_; ++l) columns_.push_back(out[layout.second(v, v - v % k_ + l)]);
      scatter(v / k_, v % k_);
    }
    // The second sites take these, since one first site's pairs follow each other.
    for (Index k = 0; k < k_ && !data_.is_marginal; ++k) {
      for (Index l = 0; l < k_; ++l) {
        const double* across = out[layout.second(k, k_ + l)];
        const double* rows = &block_.rows()(k, 0);
        double* cross = &cross_(l, 0);
        const Index stride = k_ * cross_.cols(), p = p_, real = block_.real;
        const std::int32_t *first = block_.members[0].data(), *second = block_.members[1].data();
        for (Index i = 0; i < real; ++i) {
          add_row(across[i], rows + first[i] * stride, p, cross + second[i] * stride);
        }
      }
    }
  }

  static constexpr Index kFewCoefficients = 16;

  const PairData& data_;
  const Wanted wanted_;
  PairBlock block_;
  const Index p_, q_, k_;
  Patch patch_;
  Sheet pulled_;
  std::vector<const double*> columns_;
  /// By site variable: the slope, its derivatives in the link, and those in the site's variables.
  RowMatrix received_;
  RowMatrix cross_, products_;
  Numbering site_numbers_, record_numbers_;
};

/// A `stride` above 1 sums a regular sample of the patches.
inline PairTotals sum_pairs(const Pairing& pairing, const PairData& data, const Vector& theta,
                            Wanted wanted, Index stride) {
  const Chunks chunks{ceil_div(pairing.patch_count(), stride), 2, 64};
  return sum_items(chunks, PairTotals(theta.size()),
                   [&, loop = PairLoop(data, theta, wanted)](Index i, PairTotals& sums) mutable {
                     check_interrupt();
                     loop.add(pairing, i * stride, sums);
                   });
}

}  // namespace complik
