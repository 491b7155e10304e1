// The scores of many simulated responses at once.
//
// A pair's score is a polynomial in its two responses if they are normal or binary, so a few
// evaluations serve every draw. For counts, each pair of values that occurs is evaluated once.
#pragma once

#include "drivers/draws.hpp"
#include "drivers/pairs/pair_block.hpp"

namespace complik {

/// As `complik._objectives.pair_sum.Responses` numbers them. Normal draws are given as residuals.
enum class Responses { kNormal, kBinary, kCounts };

class DrawLoop {
 public:
  DrawLoop(const PairData& data, const Vector& theta, const Draws<const double>& draws,
           Responses responses)
      : draws_(draws),
        responses_(responses),
        block_(data, theta),
        p_(data.coefficients),
        size_(theta.size()),
        scores_(kMostNodes * size_),
        designs_(2 * p_),
        numbers_(data.sites) {}

  /// `total` has a row for each draw, and a column for each parameter.
  void add(const Pairing& pairing, Index number, Matrix& total) {
    patch_.clear();
    pairing.cut(number, numbers_, patch_);
    if (patch_.size() == 0) return;
    block_.load(patch_);
    if (responses_ == Responses::kCounts) {
      for (Index pair = 0; pair < patch_.size(); ++pair) add_counts(pair, total);
    } else {
      for_each_part({0, patch_.size()}, kPairBlock,
                    [&](Span pairs) { add_polynomials(pairs, total); });
    }
  }

 private:
  static constexpr Index kMostNodes = 6;

  void gather(Index begin, Index count, Index step) {
    block_.gather(begin, count, step);
    for (Index j = 0; j < 2 * p_; ++j) {
      block_.take(&block_.rows()(0, j % p_), block_.rows().cols(), j / p_, designs_[j]);
    }
  }

  double* response(Index side) { return block_.in[side * block_.signature.data]; }
  double* scores(Index node, Index parameter) { return scores_[node * size_ + parameter]; }

  void find_scores(Index node) {
    block_.evaluate(Order::kRoughFirst);
    const Signature& layout = block_.signature;
    const double *first = block_.out[layout.first(0)], *second = block_.out[layout.first(1)];
    for (Index j = 0; j < p_; ++j) {
      for_each_lanes({0, block_.lanes}, [&](Index i) {
        (Lanes::load(first + i) * Lanes::load(designs_[j] + i) +
         Lanes::load(second + i) * Lanes::load(designs_[p_ + j] + i))
            .store(scores(node, j) + i);
      });
    }
    block_.pull_back([&](Index v) { return layout.first(v); }, size_ - p_, scores_,
                     node * size_ + p_);
  }

  void add_polynomials(Span pairs, Matrix& total) {
    constexpr double kNodes[kMostNodes][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {-1, 0}, {0, -1}};
    const bool normal = responses_ == Responses::kNormal;
    gather(pairs.begin, pairs.size(), 1);
    for (Index node = 0; node < (normal ? 6 : 4); ++node) {
      for (Index side = 0; side < 2; ++side) {
        const double* predictor = block_.in[block_.signature.input(side)];
        for_each_lanes({0, block_.lanes}, [&](Index i) {
          ((normal ? Lanes::load(predictor + i) : 0.0) + kNodes[node][side])
              .store(response(side) + i);
        });
      }
      find_scores(node);
    }
    // The values at the nodes become the coefficients of 1, a, b, ab, a² and b².
    for (Index j = 0; j < size_; ++j) {
      for_each_lanes({0, block_.lanes}, [&](Index i) {
        const auto at = [&](Index node) { return Lanes::load(scores(node, j) + i); };
        (at(3) - at(1) - at(2) + at(0)).store(scores(3, j) + i);
        for (Index side = 0; side < 2; ++side) {
          const Lanes square = normal ? 0.5 * (at(1 + side) + at(4 + side)) - at(0) : 0.0;
          (at(1 + side) - at(0) - square).store(scores(1 + side, j) + i);
          square.store(scores(4 + side, j) + i);
        }
      });
    }
    normal ? apply_polynomials<true>(total) : apply_polynomials<false>(total);
  }

  template <bool kSquares>
  COMPLIK_OUTLINE void apply_polynomials(Matrix& total) {
    const Index real = block_.real;
    std::array<Index, kPairBlock> offsets[2];
    for (Index i = 0; i < 2 * real; ++i) {
      offsets[i % 2][i / 2] = patch_.sites[block_.members[i % 2][i / 2]] * kDrawGroup;
    }
    for (Index j = 0; j < size_; ++j) {
      total.col(j).array() += product_sum(block_.lanes, scores(0, j));
    }
    for (Index draw = 0; draw < draws_.count(); draw += kLanes) {
      const double* values = &draws_(draw, 0);
      for (Index j = 0; j < size_; ++j) {
        const double* c[kMostNodes];
        for (Index node = 0; node < kMostNodes; ++node) c[node] = scores(node, j);
        Lanes by_first = Lanes::load(&total(draw, j)), by_second = 0.0;
        for (Index i = 0; i < real; ++i) {
          const Lanes a = Lanes::load(values + offsets[0][i]);
          const Lanes b = Lanes::load(values + offsets[1][i]);
          const Lanes linear = fma(b, c[3][i], c[1][i]);
          by_first = fma(a, kSquares ? fma(a, c[4][i], linear) : linear, by_first);
          by_second = fma(b, kSquares ? fma(b, c[5][i], c[2][i]) : Lanes(c[2][i]), by_second);
        }
        (by_first + by_second).store(&total(draw, j));
      }
    }
  }

  void add_counts(Index pair, Matrix& total) {
    check_interrupt();
    const Index sites[2] = {patch_.sites[patch_.first[pair]], patch_.sites[patch_.second[pair]]};
    const Index draws = draws_.count();
    // A table of recent cells. One that is displaced is merely evaluated again.
    std::array<std::int32_t, 1024> recent;
    recent.fill(-1);
    cells_.clear();
    cell_of_.resize(draws);
    for (Index draw = 0; draw < draws; ++draw) {
      const std::array<double, 2> cell{draws_(draw, sites[0]), draws_(draw, sites[1])};
      std::int32_t& slot = recent[static_cast<Index>(cell[0] * 33 + cell[1]) & 1023];
      if (slot < 0 || cells_[slot] != cell) {
        slot = static_cast<std::int32_t>(cells_.size());
        cells_.push_back(cell);
      }
      cell_of_[draw] = slot;
    }
    cell_scores_.resize(std::max<Index>(cell_scores_.rows(), cells_.size()), size_);
    for_each_part({0, std::ssize(cells_)}, kPairBlock, [&](Span part) {
      gather(pair, part.size(), 0);
      for (Index i = 0; i < 2 * block_.lanes; ++i) {
        response(i % 2)[i / 2] = cells_[std::min(part.begin + i / 2, part.end - 1)][i % 2];
      }
      find_scores(0);
      for (Index j = 0; j < size_; ++j) {
        std::copy_n(scores(0, j), part.size(), &cell_scores_(part.begin, j));
      }
    });
    for (Index j = 0; j < size_; ++j) {
      const double* from = &cell_scores_(0, j);
      double* to = &total(0, j);
      for (Index draw = 0; draw < draws; ++draw) to[draw] += from[cell_of_[draw]];
    }
  }

  const Draws<const double>& draws_;
  const Responses responses_;
  PairBlock block_;
  const Index p_, size_;
  Patch patch_;
  Sheet scores_, designs_;
  Numbering numbers_;
  std::vector<std::array<double, 2>> cells_;
  std::vector<std::int32_t> cell_of_;
  Matrix cell_scores_;
};

inline Matrix sum_draw_scores(const Pairing& pairing, const PairData& data, const Vector& theta,
                              const Draws<const double>& draws, Responses responses) {
  const Matrix zero = Matrix::Zero(draws.count(), theta.size());
  return sum_items(Chunks{pairing.patch_count(), 1, 64}, zero,
                   [&, loop = DrawLoop(data, theta, draws, responses)](
                       Index patch, Matrix& sums) mutable { loop.add(pairing, patch, sums); });
}

}  // namespace complik
