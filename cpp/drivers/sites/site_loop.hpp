// The site loop: the conditional log-density of every site, and the chain rule back to
// theta = (coefficients, one dependence per direction, the scale if the model has one).
//
// Missing values are NaN and spread through the arithmetic, so a term is dropped exactly when it
// needs one.
#pragma once

#include <optional>

#include "drivers/derivatives.hpp"
#include "drivers/sites/fields.hpp"
#include "math/jet.hpp"

namespace complik {

struct SiteData {
  Column response;
  std::vector<Column> covariates;
  std::optional<Column> offset, weights;
};

struct SiteTotals : Derivatives {
  Matrix variability;  // Lower triangle.

  explicit SiteTotals(Index parameters) : Derivatives(parameters), variability(hessian) {}

  SiteTotals zero() const { return SiteTotals(gradient.size()); }

  SiteTotals& operator+=(const SiteTotals& other) {
    Derivatives::operator+=(other);
    variability += other.variability;
    return *this;
  }
};

/// The work on one tile.
template <class Model, class Tile>
class SiteLoop {
  using Centre = decltype(Model::centre(variable<0>(0.0)));

 public:
  /// Whether the neighbours' coefficients reach a site's predictor, and whether they do so
  /// non-linearly.
  static constexpr bool kCentreMoves = Centre::kCount > 0;
  static constexpr bool kCentreBends = !std::is_same_v<decltype(Centre{}.d(by<0>, by<0>)), Zero>;

  SiteLoop(const Tile& tile, Index directions, const SiteData& data, const Vector& theta,
           Fields& fields, Index spare_fields)
      : tile_(tile),
        theta_(theta),
        fields_(fields),
        p_(std::ssize(data.covariates)),
        directions_(directions),
        q_(p_ + directions),
        first_spare_(kCovariates + (kCentreMoves ? 2 : 1) * p_),
        weighted_(data.weights.has_value()),
        scale_(Model::kHasScale ? theta[q_] : 0) {
    fields.reserve(tile.size(), first_spare_ + spare_fields);
    tile.mark_own(fields[kOwn]);
    tile.load(data.response, kOutside, kOutside, fields[kResponse]);
    if (data.offset) tile.load(*data.offset, kNaN, kNaN, fields[kMean]);
    if (data.weights) tile.load(*data.weights, 0, 0, fields[kWeight]);
    for (Index j = 0; j < p_; ++j) tile.load(data.covariates[j], kNaN, kNaN, covariate(j));
    tile.for_each_span(0, [&](Span span) { centre_responses(span, data.offset.has_value()); });
  }

  /// Each site's predictor given its neighbours. Needs a rim of 1 and one spare field.
  void store_predictors(double* out) {
    tile_.for_each_span(1, [&](Span span) {
      for_each_block(span, [&](Span cells, Block& block) {
        std::copy_n(block.eta.data(), cells.size(), spare(0) + cells.begin);
      });
    });
    tile_.store(spare(0), out);
  }

  /// Adds the terms' values alone. Needs a rim of 1.
  void add_value(SiteTotals& total) {
    tile_.add_spans(1, total, [&](Span span, SiteTotals& sums) {
      for_each_block(
          span, [&](Span cells, Block& block) { terms<true, false, false>(cells, block, sums); });
    });
  }

  /// Adds the value, gradient and Hessian. Needs a rim of 1, or 2 if the centre bends.
  /// `keep_scores` also does the work of `find_scores`.
  void add_derivatives(SiteTotals& total, bool keep_scores) {
    tile_.add_spans(1, total, [&](Span span, SiteTotals& sums) {
      for_each_block(span, [&](Span cells, Block& block) {
        terms<true, true, true>(cells, block, sums);
        differentiate_predictor(cells, block);
        // The means have served their turn, so their field takes the slopes.
        if (kCentreBends)
          std::copy_n(block.slope.data(), cells.size(), fields_[kMean] + cells.begin);
        if (keep_scores) write_scores(cells, block);
        chain_rule(cells, block, sums);
      });
    });
    if constexpr (kCentreBends) {
      tile_.add_spans(2, total, [&](Span span, SiteTotals& sums) { add_bend(span, sums); });
    }
  }

  /// Puts each site's score in the spare fields, one for each parameter. Needs a rim of 1.
  void find_scores() {
    tile_.for_each_span(1, [&](Span span) {
      SiteTotals unused(0);
      for_each_block(span, [&](Span cells, Block& block) {
        terms<false, true, false>(cells, block, unused);
        differentiate_predictor(cells, block);
        write_scores(cells, block);
      });
    });
  }

  /// Writes the scores as the columns of `out`, which has `sites` rows.
  void store_scores(Index sites, double* out) {
    for (Index j = 0; j < theta_.size(); ++j) tile_.store(spare(j), out + j * sites);
  }

  /// Adds Σ u_s (u_s + Σ u_t)ᵀ over sites s and their neighbours t. Needs the
  /// scores u and a rim of 2.
  void add_local_products(SiteTotals& total) {
    const Index count = theta_.size();
    tile_.add_spans(2, total, [&](Span span, SiteTotals& sums) {
      Matrix nearby(kBlock, count);
      for_each_part(span, kBlock, [&](Span cells) {
        const auto scores = fields_.block(first_spare_, count, cells);
        const Index rows = scores.rows();
        for (Index j = 0; j < count; ++j) {
          double* sum = nearby.col(j).data();
          tile_.sum_adjacent(spare(j), cells, sum);
          const double *own = fields_[kOwn] + cells.begin, *score = spare(j) + cells.begin;
          for_each_lanes({0, rows}, [=](Index i) {
            const Lanes with_self = Lanes::load(sum + i) + Lanes::load(score + i);
            where(Lanes::load(own + i) > 0.0, with_self).store(sum + i);
          });
        }
        add_lower_products(scores, nearby.topRows(rows), sums.variability);
      });
    });
  }

 private:
  enum Field : Index { kOwn, kResponse, kWeight, kMean, kExcess, kBend, kCovariates };

  /// What is known about one block of sites. Derivatives are weighted, and 0 for a dropped term.
  struct Block {
    using Values = Eigen::Matrix<double, kBlock, 1>;
    Values eta, kept, slope, curvature, scale_slope, mixed;
    Matrix design;   // The derivatives of eta.
    Matrix product;  // Scratch of the same shape.
    Matrix pull;     // Per direction and coefficient: the derivative of Σ w centre.
  };

  double* covariate(Index j) { return fields_[kCovariates + j]; }
  double* centre_slope(Index j) { return fields_[kCovariates + p_ + j]; }
  double* spare(Index j) { return fields_[first_spare_ + j]; }
  double dependence(Index k) const { return theta_[p_ + k]; }

  /// Finds mu and y - centre(mu), with the centre's derivatives. Outside the area they are all 0.
  void centre_responses(Span span, bool has_offset) {
    const Index p = p_, step = fields_[1] - fields_[0];
    const double *x = fields_[0] + kCovariates * step, *beta = theta_.data();
    const double* response = fields_[kResponse];
    double *mean = fields_[kMean], *excess = fields_[kExcess], *bend = fields_[kBend];
    double* slopes = fields_[0] + (kCovariates + p) * step;
    for_each_lanes(span, [=](Index i) {
      Lanes mu = has_offset ? Lanes::load(mean + i) : 0.0;
      for (Index j = 0; j < p; ++j) mu = fma(Lanes::load(x + j * step + i), beta[j], mu);
      mu.store(mean + i);
      const Lanes y = Lanes::load(response + i);
      const Mask outside = y == kOutside;
      const auto centre = Model::centre(variable<0>(mu));
      unless(outside, y - centre.value).store(excess + i);
      if constexpr (kCentreMoves) {
        const Mask known = is_number(mu) & (y < kOutside);
        for (Index j = 0; j < p; ++j) {
          where(known, centre.d(by<0>) * Lanes::load(x + j * step + i))
              .store(slopes + j * step + i);
        }
        if constexpr (kCentreBends) where(known, centre.d(by<0>, by<0>)).store(bend + i);
      }
    });
  }

  /// Calls `body(cells, block)` with eta and the neighbour sums filled in.
  template <class Body>
  void for_each_block(Span span, const Body& body) {
    Block block;
    block.design.resize(kBlock, q_);
    block.product.resize(kBlock, q_);
    block.pull.resize(kBlock, kCentreMoves ? directions_ * p_ : 0);
    for_each_part(span, kBlock, [&](Span cells) {
      const Index rows = padded(cells.size());
      block.eta.head(rows) = fields_.block(kMean, 1, cells);
      for (Index k = 0; k < directions_; ++k) {
        tile_.sum_neighbors(k, fields_[kExcess], cells, block.design.col(p_ + k).data());
        block.eta.head(rows) += dependence(k) * block.design.col(p_ + k).head(rows);
      }
      body(cells, block);
    });
  }

  /// Evaluates the density, and adds the sums that need no chain rule.
  template <bool kValue, bool kSlopes, bool kCurvatures>
  COMPLIK_FLATTEN void terms(Span cells, Block& block, SiteTotals& sums) {
    const double *response = fields_[kResponse] + cells.begin, *own = fields_[kOwn] + cells.begin;
    const double* weights = weighted_ ? fields_[kWeight] + cells.begin : nullptr;
    const auto scale = variable<1>(scale_);
    Lanes value = 0.0, count = 0.0, scale_slope = 0.0, scale_curvature = 0.0;
    for (Index i = 0; i < cells.size(); i += kLanes) {
      const Lanes y = Lanes::load(response + i), eta = Lanes::load(&block.eta[i]);
      const Mask kept = is_number(eta) & (y < kOutside);
      const Lanes weight = where(kept, weights ? Lanes::load(weights + i) : 1.0);
      const auto term = Model::log_density(where(kept, y), variable<0>(where(kept, eta)), scale);
      const Lanes own_weight = weight * Lanes::load(own + i);
      value = fma(own_weight, term.value, value);
      count += own_weight;
      if constexpr (kSlopes) {
        kept.bits.store(&block.kept[i]);
        (weight * term.d(by<0>)).store(&block.slope[i]);
        if constexpr (Model::kHasScale) (weight * term.d(by<1>)).store(&block.scale_slope[i]);
      }
      if constexpr (kCurvatures) {
        (own_weight * term.d(by<0>, by<0>)).store(&block.curvature[i]);
        if constexpr (Model::kHasScale) {
          (own_weight * term.d(by<1>, by<0>)).store(&block.mixed[i]);
          scale_slope = fma(own_weight, term.d(by<1>), scale_slope);
          scale_curvature = fma(own_weight, term.d(by<1>, by<1>), scale_curvature);
        }
      }
    }
    if constexpr (kValue) {
      sums.value += sum(value);
      sums.count += sum(count);
    }
    if constexpr (Model::kHasScale && kCurvatures) {
      sums.gradient[q_] += sum(scale_slope);
      sums.hessian(q_, q_) += sum(scale_curvature);
    }
  }

  void differentiate_predictor(Span cells, Block& block) {
    const Index rows = padded(cells.size());
    const double* kept = block.kept.data();
    for (Index j = 0; j < q_; ++j) {
      double* column = block.design.col(j).data();
      const double* from = j < p_ ? covariate(j) + cells.begin : column;
      for_each_lanes({0, rows}, [=](Index i) {
        where({Lanes::load(kept + i)}, Lanes::load(from + i)).store(column + i);
      });
      for (Index k = 0; kCentreMoves && j < p_ && k < directions_; ++k) {
        auto pull = block.pull.col(k * p_ + j);
        tile_.sum_neighbors(k, centre_slope(j), cells, pull.data());
        block.design.col(j).head(rows) -= dependence(k) * pull.head(rows);
      }
    }
  }

  void write_scores(Span cells, const Block& block) {
    auto scores = fields_.block(first_spare_, theta_.size(), cells);
    const Index rows = scores.rows();
    scale_rows(block.slope.data(), block.design.topRows(rows), scores.leftCols(q_));
    if (Model::kHasScale) scores.col(q_) = block.scale_slope.head(rows);
  }

  void chain_rule(Span cells, Block& block, SiteTotals& sums) {
    const Index rows = padded(cells.size());
    block.slope.head(rows).array() *= fields_.block(kOwn, 1, cells).col(0).array();
    const double* slope = block.slope.data();
    const auto design = block.design.topRows(rows);
    add_dots(design, slope, sums.gradient.data());
    for (Index j = 0; j < q_; ++j) {
      if (Model::kHasScale)
        sums.hessian(q_, j) += dot(block.mixed.data(), design.col(j).data(), rows);
      for (Index k = 0; kCentreMoves && j < p_ && k < directions_; ++k) {
        sums.hessian(p_ + k, j) -= dot(slope, block.pull.col(k * p_ + j).data(), rows);
      }
    }
    scale_rows(block.curvature.data(), design, block.product.topRows(rows));
    add_lower_products(design, block.product.topRows(rows), sums.hessian.topLeftCorner(q_, q_));
  }

  /// The Hessian's share from the centre's curvature. By symmetry each site can gather its
  /// neighbours' slopes, which needs one neighbour sum in place of p².
  void add_bend(Span span, SiteTotals& sums) {
    typename Block::Values weight, nearby;
    Matrix design(kBlock, p_), product(kBlock, p_);
    for_each_part(span, kBlock, [&](Span cells) {
      const Index rows = padded(cells.size());
      weight.setZero();
      for (Index k = 0; k < directions_; ++k) {
        tile_.sum_neighbors(k, fields_[kMean], cells, nearby.data());
        weight.head(rows) -= dependence(k) * nearby.head(rows);
      }
      const double *own = fields_[kOwn] + cells.begin, *bend = fields_[kBend] + cells.begin;
      for (Index j = 0; j < p_; ++j) {
        const double* from = covariate(j) + cells.begin;
        for_each_lanes({0, rows}, [&](Index i) {
          const Lanes x = Lanes::load(from + i);
          const Mask counts = is_number(x) & (Lanes::load(own + i) > 0.0);
          where(counts, x).store(&design(i, j));
          where(counts, x * Lanes::load(&weight[i]) * Lanes::load(bend + i)).store(&product(i, j));
        });
      }
      add_lower_products(design.topRows(rows), product.topRows(rows),
                         sums.hessian.topLeftCorner(p_, p_));
    });
  }

  const Tile& tile_;
  const Vector& theta_;
  Fields& fields_;
  const Index p_, directions_, q_, first_spare_;
  const bool weighted_;
  const double scale_;
};

}  // namespace complik
