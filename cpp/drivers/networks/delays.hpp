// Pairs of receivers' delays, each the sum of a shared part and a part of its own. Probes with the
// same two delays form a cell, so the likelihood's cost does not grow with their number.
#pragma once

#include <span>

#include "densities/delays.hpp"
#include "drivers/derivatives.hpp"
#include "drivers/parallel.hpp"

namespace complik {

using Receivers = std::pair<Index, Index>;

/// In the order of the rows of an upper triangle.
inline std::vector<Receivers> pairs_of_receivers(Index count) {
  std::vector<Receivers> pairs;
  for (Index i = 0; i < count; ++i) {
    for (Index k = i + 1; k < count; ++k) pairs.emplace_back(i, k);
  }
  return pairs;
}

/// A row for each cell: its two delays, and the weight of its probes.
using Cells = Eigen::Matrix<double, Eigen::Dynamic, 3, Eigen::RowMajor>;

class Probes {
 public:
  /// `delays` are probes by receivers, and NaN where a probe was lost.
  explicit Probes(const Eigen::Map<const RowMatrix>& delays)
      : codes_(delays.rows(), delays.cols()) {
    for_each_span(count(), [&](Span span) {
      for (Index t = span.begin; t < span.end; ++t) {
        for (Index i = 0; i < codes_.cols(); ++i) {
          codes_(t, i) = delays(t, i) >= 0 ? static_cast<int>(delays(t, i)) + 1 : 0;
        }
      }
    });
    widths_ = codes_.colwise().maxCoeff().array() + 1;
  }

  Index count() const { return codes_.rows(); }
  Index receivers() const { return codes_.cols(); }

  /// A pair's table has a place for every two delays, and for lost probes.
  Index places(Receivers pair) const { return Index{widths_[pair.first]} * widths_[pair.second]; }
  Index place(Receivers pair, Index first, Index second) const {
    return (first + 1) * widths_[pair.second] + second + 1;
  }
  Index place(Receivers pair, Index probe) const {
    return place(pair, codes_(probe, pair.first) - 1, codes_(probe, pair.second) - 1);
  }

  /// The cells that have any weight.
  Cells tally(Receivers pair, const double* factors) const {
    std::vector<double> table(places(pair)), found;
    for (Index t = 0; t < count(); ++t) table[place(pair, t)] += factors[t];
    for (Index a = 0; a + 1 < widths_[pair.first]; ++a) {
      for (Index b = 0; b + 1 < widths_[pair.second]; ++b) {
        const double weight = table[place(pair, a, b)];
        if (weight != 0) found.insert(found.end(), {1.0 * a, 1.0 * b, weight});
      }
    }
    return Cells::Map(found.data(), std::ssize(found) / 3, 3);
  }

 private:
  Eigen::MatrixXi codes_;
  Eigen::RowVectorXi widths_;
};

inline std::vector<Cells> tally_delays(const Probes& probes, const double* factors) {
  const std::vector<Receivers> pairs = pairs_of_receivers(probes.receivers());
  std::vector<Cells> found(pairs.size());
  for_each_item(Chunks{std::ssize(pairs), ceil_div(1 << 16, probes.count())},
                [&](Index p, Index) { found[p] = probes.tally(pairs[p], factors); });
  return found;
}

struct DelayModel {
  /// Receivers by links.
  Eigen::Map<const RowMatrix> routing;
  /// Links by delays, from 0.
  Eigen::Map<const RowMatrix> laws;
  /// All pairs' cells, and where each pair's begin.
  Eigen::Map<const Cells> cells;
  std::span<const std::int64_t> starts;

  Index most() const { return laws.cols() - 1; }
  Index parameters() const { return laws.rows() * most(); }
  Eigen::Ref<const Cells> cells_of(Index pair) const {
    return cells.middleRows(starts[pair], starts[pair + 1] - starts[pair]);
  }
  /// Pairs that are worth a thread.
  Index grain() const { return ceil_div(1024 * std::ssize(starts), cells.rows() + 1); }
};

/// One pair's cells under the model. Its three parts are the shared links, and each one's own.
class PairOfDelays {
 public:
  PairOfDelays(const DelayModel& model, Receivers pair, const Eigen::Ref<const Cells>& cells)
      : cells_(cells) {
    for (const auto& on_paths : {std::pair(1.0, 1.0), std::pair(1.0, 0.0), std::pair(0.0, 1.0)}) {
      std::vector<Vector> laws;
      first_[parts_.size()] = std::ssize(parameters);
      for (Index j = 0; j < model.laws.rows(); ++j) {
        if (std::pair(model.routing(pair.first, j), model.routing(pair.second, j)) != on_paths) {
          continue;
        }
        laws.push_back(model.laws.row(j));
        for (Index d = 0; d < model.most(); ++d) parameters.push_back(j * model.most() + d);
      }
      parts_.emplace_back(std::move(laws), model.most());
    }
    // A cell's probability is linear in each part's law, with these coefficients.
    for (int f = 0; f < 3; ++f) given_[f].setZero(cells.rows(), parts_[f].size());
    for_each_split([&](Index cell, const auto& at, const auto& p) {
      for (int f = 0; f < 3; ++f) given_[f](cell, at[f]) = p[(f + 1) % 3] * p[(f + 2) % 3];
    });
    chances = given_[0] * parts_[0].law();
    scores.resize(cells.rows(), std::ssize(parameters));
    for (int f = 0; f < 3; ++f) scores(Eigen::all, own(f)) = given_[f] * parts_[f].slopes();
    scores.array().colwise() /= chances.array();
  }

  void add_to(Derivatives& total) const {
    const Vector counts = cells_.col(2), scaled = counts.cwiseQuotient(chances);
    // Entry f joins the two other parts.
    std::array<Matrix, 3> joint;
    for (int f = 0; f < 3; ++f) {
      joint[f].setZero(parts_[(f + 1) % 3].size(), parts_[(f + 2) % 3].size());
    }
    for_each_split([&](Index cell, const auto& at, const auto& p) {
      for (int f = 0; f < 3; ++f) joint[f](at[(f + 1) % 3], at[(f + 2) % 3]) += scaled[cell] * p[f];
    });
    Matrix lower = Matrix::Zero(scores.cols(), scores.cols());
    lower.triangularView<Eigen::Lower>() -= scores.transpose() * (counts.asDiagonal() * scores);
    Matrix hessian = symmetric_from_lower(lower);
    for (int f = 0; f < 3; ++f) {
      const int g = (f + 1) % 3, h = (f + 2) % 3;
      const Matrix across = parts_[g].slopes().transpose() * joint[f] * parts_[h].slopes();
      hessian(own(g), own(h)) += across;
      hessian(own(h), own(g)) += across.transpose();
      hessian(own(f), own(f)) += parts_[f].bend(given_[f].transpose() * scaled);
    }
    for (Index c = 0; c < counts.size(); ++c) total.value += counts[c] * std::log(chances[c]);
    total.gradient(parameters) += scores.transpose() * counts;
    total.hessian(parameters, parameters) += hessian;
  }

  /// The positions of the parameters that the pair depends on.
  std::vector<Index> parameters;
  /// By cell: its probability, and the derivatives of the log of that.
  Vector chances;
  Matrix scores;

 private:
  Eigen::ArithmeticSequence<Index, Index> own(int part) const {
    return Eigen::seqN(first_[part], parts_[part].slopes().cols());
  }

  /// Calls `body(cell, delays, probabilities)` for each way of sharing a cell among the parts.
  template <class Body>
  void for_each_split(const Body& body) const {
    for (Index cell = 0; cell < cells_.rows(); ++cell) {
      const auto a = static_cast<Index>(cells_(cell, 0)), b = static_cast<Index>(cells_(cell, 1));
      const Index least = std::max({Index{0}, a + 1 - parts_[1].size(), b + 1 - parts_[2].size()});
      for (Index shared = least; shared <= std::min({a, b, parts_[0].size() - 1}); ++shared) {
        body(cell, std::array{shared, a - shared, b - shared},
             std::array{parts_[0].law()[shared], parts_[1].law()[a - shared],
                        parts_[2].law()[b - shared]});
      }
    }
  }

  Cells cells_;
  std::vector<TotalDelay> parts_;
  std::array<Index, 3> first_;
  std::array<Matrix, 3> given_;
};

inline Derivatives sum_delays(const DelayModel& model) {
  const std::vector<Receivers> pairs = pairs_of_receivers(model.routing.rows());
  const Index size = model.parameters(), most = std::clamp<Index>((1 << 21) / size / size, 2, 16);
  return sum_items(Chunks{std::ssize(pairs), model.grain(), most}, Derivatives(size),
                   [&](Index p, Derivatives& total) {
                     PairOfDelays(model, pairs[p], model.cells_of(p)).add_to(total);
                   });
}

/// Adds each probe's gradient to its row of `scores`.
inline void add_delay_scores(const DelayModel& model, const Probes& probes,
                             Eigen::Map<Matrix> scores) {
  struct Lookup {
    std::vector<Index> parameters;
    /// By cell, with a last row of zeros; and the row of each place in the pair's table.
    Matrix scores;
    std::vector<int> rows;
  };
  // A batch's tables are small enough to keep, and its pairs share most of their parameters.
  constexpr Index kBatch = 32;
  const std::vector<Receivers> pairs = pairs_of_receivers(probes.receivers());
  for_each_part({0, std::ssize(pairs)}, kBatch, [&](Span batch) {
    std::vector<Lookup> lookups(batch.size());
    for_each_item(Chunks{batch.size(), model.grain()}, [&](Index b, Index) {
      const Receivers pair = pairs[batch.begin + b];
      const Eigen::Ref<const Cells> cells = model.cells_of(batch.begin + b);
      const PairOfDelays law(model, pair, cells);
      Lookup& own = lookups[b];
      own = {law.parameters, Matrix::Zero(cells.rows() + 1, law.scores.cols()),
             std::vector<int>(probes.places(pair), static_cast<int>(cells.rows()))};
      own.scores.topRows(cells.rows()) = law.scores;
      for (int c = 0; c < cells.rows(); ++c) {
        own.rows.at(probes.place(pair, std::lround(cells(c, 0)), std::lround(cells(c, 1)))) = c;
      }
    });
    for_each_span(probes.count(), [&](Span span) {
      for_each_part(span, 2 * kBlock, [&](Span block) {
        std::array<int, 2 * kBlock> rows;
        for (Index b = 0; b < batch.size(); ++b) {
          const Lookup& own = lookups[b];
          for (Index t = block.begin; t < block.end; ++t) {
            rows[t - block.begin] = own.rows[probes.place(pairs[batch.begin + b], t)];
          }
          for (Index j = 0; j < own.scores.cols(); ++j) {
            const double* __restrict from = own.scores.col(j).data();
            double* __restrict to = &scores(block.begin, own.parameters[j]);
            for (Index t = 0; t < block.size(); ++t) to[t] += from[rows[t]];
          }
        }
      });
    });
  });
}

}  // namespace complik
