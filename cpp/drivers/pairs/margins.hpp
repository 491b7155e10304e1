// Margins in the pair loop: a patch's sites are put on the density's scale as they are loaded.
//
// The pair loop's chain rule sees each variable as linear in the coefficients. What that leaves
// out, and the margins' own densities, are added here once for each site.
#pragma once

#include <span>

#include "drivers/derivatives.hpp"
#include "drivers/map.hpp"
#include "math/jet.hpp"

namespace complik {

/// A margin as a function of lanes: from the data and the predictors, to the jet of each variable
/// and then of the margin's own term.
struct MarginKernel {
  Index data, predictors, variables;
  void (*evaluate)(const Lanes* in, Lanes* out);

  Index inputs() const { return data + predictors; }
  Index outputs() const { return (variables + 1) * jet_size(predictors); }
};

namespace detail {

template <class Margin>
auto margin_at(const Lanes* in) {
  return
      [&]<int... D, int... P>(std::integer_sequence<int, D...>, std::integer_sequence<int, P...>) {
        return Margin::at(in[D]..., variable<P>(in[Margin::kData + P])...);
      }(std::make_integer_sequence<int, Margin::kData>{},
        std::make_integer_sequence<int, Margin::kPredictors>{});
}

template <class Margin>
COMPLIK_FLATTEN void evaluate_margin(const Lanes* in, Lanes* out) {
  constexpr unsigned kAll = (1u << Margin::kPredictors) - 1;
  std::apply([&](const auto&... jets) { ((out = unpack(widened<kAll>(jets), out)), ...); },
             margin_at<Margin>(in));
}

}  // namespace detail

template <class Margin>
constexpr MarginKernel margin_kernel_of() {
  constexpr Index kJets = std::tuple_size_v<decltype(detail::margin_at<Margin>(nullptr))>;
  return {Margin::kData, Margin::kPredictors, kJets - 1, detail::evaluate_margin<Margin>};
}

/// With no kernel, the variables are the linear predictors themselves.
struct Margins {
  const MarginKernel* kernel = nullptr;
  /// By site.
  const double* data = nullptr;
  /// Where each predictor's coefficients begin, and where the last end.
  std::span<const std::int64_t> starts;
};

class MarginBlock {
 public:
  explicit MarginBlock(const Margins& margins) : margins_(margins) {}

  /// By site, `design` has one row for all the predictors, and `offset` a value for each.
  void load(std::span<const Index> sites, const double* design, const double* offset,
            const Vector& theta) {
    const MarginKernel& kernel = *margins_.kernel;
    const Index count = std::ssize(sites), rows = padded(count), p = margins_.starts.back();
    const Index d = kernel.data, m = kernel.predictors;
    x_.resize(rows, p), in_.resize(rows, kernel.inputs()), jets_.resize(rows, kernel.outputs());
    weights.setZero(rows);
    for (Index s = 0; s < rows; ++s) {
      const Index site = sites[s < count ? s : 0];
      for (Index j = 0; j < p; ++j) x_(s, j) = design[site * p + j];
      for (Index j = 0; j < d; ++j) in_(s, j) = margins_.data[site * d + j];
      for (Index j = 0; j < m; ++j) in_(s, d + j) = offset[site * m + j];
    }
    for_each_coefficient([&](Index j, Index a) { in_.col(d + a) += theta[j] * x_.col(j); });
    map_lanes(kernel.evaluate, in_, jets_, lanes_);
  }

  /// Writes a variable's value at each site, and its derivatives in the coefficients to rows that
  /// lie `stride` apart.
  void linearize(Index variable, Index count, double* values, double* rows, Index stride) const {
    std::copy_n(jet(variable, 0).data(), count, values);
    for_each_coefficient([&](Index j, Index a) {
      const double *x = &x_(0, j), *slope = jet(variable, 1 + a).data();
      for (Index s = 0; s < count; ++s) rows[s * stride + j] = x[s] * slope[s];
    });
  }

  /// Adds the gradient of one site's own term.
  void add_own_score(Index s, double* score) const {
    for_each_coefficient(
        [&](Index j, Index a) { score[j] += weights[s] * jet(own(), 1 + a)[s] * x_(s, j); });
  }

  /// `slope(s, variable)` is that of the pairs' sum. Only the Hessian's lower triangle is right.
  template <class Slope>
  void add_rest(Span sites, const Slope& slope, Derivatives& sums) {
    const Index m = margins_.kernel->predictors, count = sites.size(), p = x_.cols();
    const auto part = [&](const auto& column) {
      return column.segment(sites.begin, count).array();
    };
    bends_.setZero(count, jet_size(m) - 1 - m), pull_.resize(count);
    for (Index v = 0; v <= own(); ++v) {
      for (Index s = 0; s < count; ++s) {
        pull_[s] = v == own() ? weights[sites.begin + s] : slope(sites.begin + s, v);
      }
      for (Index c = 0; c < bends_.cols(); ++c) bends_.col(c) += pull_ * part(jet(v, 1 + m + c));
    }
    sums.value += (pull_ * part(jet(own(), 0))).sum();
    scaled_.resize(count, p);
    for_each_coefficient([&](Index j, Index a) {
      sums.gradient[j] += (pull_ * part(jet(own(), 1 + a)) * part(x_.col(j))).sum();
    });
    for (Index a = 0; a < m; ++a) {
      const Index begin = margins_.starts[a], end = margins_.starts[a + 1];
      for_each_coefficient([&](Index j, Index b) {
        if (b <= a) scaled_.col(j) = bends_.col(a * (a + 1) / 2 + b) * part(x_.col(j));
      });
      for (Index i = begin; i < end; ++i) {
        sums.hessian.row(i).head(i + 1).noalias() +=
            part(x_.col(i)).matrix().transpose() * scaled_.leftCols(i + 1);
      }
    }
  }

  /// By site: the total weight of the patch's terms that hold its density.
  Vector weights;

 private:
  Index own() const { return margins_.kernel->variables; }
  Matrix::ConstColXpr jet(Index variable, Index part) const {
    return jets_.col(variable * jet_size(margins_.kernel->predictors) + part);
  }

  /// Calls `body(coefficient, its predictor)`.
  template <class Body>
  void for_each_coefficient(const Body& body) const {
    for (Index a = 0; a < margins_.kernel->predictors; ++a) {
      for (Index j = margins_.starts[a]; j < margins_.starts[a + 1]; ++j) body(j, a);
    }
  }

  const Margins& margins_;
  Matrix x_, in_, jets_, scaled_;
  Eigen::ArrayXXd bends_;
  Eigen::ArrayXd pull_;
  std::vector<Lanes> lanes_;
};

}  // namespace complik
