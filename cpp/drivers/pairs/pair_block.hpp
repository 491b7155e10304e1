// A density evaluated on a block of a patch's pairs. The parameters are theta = (coefficients, the
// link's parameters).
#pragma once

#include "drivers/pairs/kernels.hpp"
#include "drivers/pairs/link.hpp"
#include "drivers/pairs/margins.hpp"
#include "drivers/pairs/pairing.hpp"
#include "math/row_products.hpp"

namespace complik {

/// What is summed: the terms of a pairing, or of single sites.
struct PairData {
  const PairKernel& kernel;
  Link link;
  Table table;
  Index sites, coefficients;
  /// By site: its data; a row of the design and an offset for each of its variables; its unit.
  const double *data, *design, *offset;
  const std::int64_t* units;
  /// A pair's weight is the mean of its sites' weights, times any weight that the list gives it.
  const double *site_weights, *listed_weights;
  bool is_marginal;
  /// With these, `design` and `offset` are those of the margins' predictors.
  Margins margins;
};

class PairBlock {
 public:
  PairBlock(const PairData& data, const Vector& theta)
      : signature(data.kernel.signature),
        link(data.link, theta.data() + data.coefficients),
        margins(data.margins),
        in(signature.inputs() + 1),
        out(signature.outputs()),
        data_(data),
        theta_(theta),
        ends_(2 * data.link.attributes.cols()) {}

  /// Copies what the patch's sites hold, and finds their predictors.
  void load(const Patch& patch) {
    patch_ = &patch;
    const Index count = std::ssize(patch.sites), p = data_.coefficients;
    const Index d = signature.data, k = signature.per_site, a = data_.link.attributes.cols();
    if (count > held_.rows()) {
      held_.resize(count, d + k + a + 1);
      rows_.setZero(count * k, padded_width(p));
    }
    for (Index s = 0; s < count; ++s) {
      const Index site = patch.sites[s];
      for (Index j = 0; j < d; ++j) held_(s, j) = data_.data[site * d + j];
      for (Index j = 0; j < k && !has_margins(); ++j) {
        const double* row = data_.design + (site * k + j) * p;
        double predictor = data_.offset[site * k + j];
        for (Index c = 0; c < p; ++c) predictor += (rows_(s * k + j, c) = row[c]) * theta_[c];
        held_(s, d + j) = predictor;
      }
      for (Index j = 0; j < a; ++j) held_(s, d + k + j) = data_.link.attributes(site, j);
      held_(s, d + k + a) = data_.site_weights[site] / 2;
    }
    if (!has_margins()) return;
    margins.load(patch.sites, data_.design, data_.offset, theta_);
    for (Index j = 0; j < k; ++j) {
      margins.linearize(j, count, &held_(0, d + j), rows_.row(j).data(), k * rows_.cols());
    }
  }

  bool has_margins() const { return data_.margins.kernel != nullptr; }

  /// Prepares `count` pairs from `begin` on; or with a `step` of 0, that many copies of one pair.
  void gather(Index begin, Index count, Index step = 1) {
    real = count, lanes = padded(count);
    for (Index i = 0; i < lanes; ++i) {  // Spare lanes repeat a pair, with no weight.
      const Index pair = begin + (i < count ? i * step : 0);
      members[0][i] = patch_->first[pair], members[1][i] = patch_->second[pair];
    }
    const Index d = signature.data, k = signature.per_site, a = data_.link.attributes.cols();
    double* weights = in[signature.inputs()];
    for (Index side = 0; side < 2; ++side) {
      const auto pick = [&](Index column, double* to) { take(&held_(0, column), 1, side, to); };
      for (Index j = 0; j < d; ++j) pick(j, in[side * d + j]);
      for (Index j = 0; j < k; ++j) pick(d + j, in[signature.input(side * k + j)]);
      for (Index j = 0; j < a; ++j) pick(d + k + j, ends_[side * a + j]);
    }
    const double* halves = &held_(0, d + k + a);
    for (Index i = 0; i < count; ++i) weights[i] = halves[members[0][i]] + halves[members[1][i]];
    std::fill(weights + count, weights + lanes, 0.0);
    const Index listed = data_.is_marginal ? -1 : patch_->listed + begin;
    if (data_.listed_weights) {
      for (Index i = 0; i < count; ++i) weights[i] *= data_.listed_weights[listed + i * step];
    }
    for (Index side = 0; has_margins() && side < (data_.is_marginal ? 1 : 2); ++side) {
      for (Index i = 0; i < count; ++i) margins.weights[members[side][i]] += weights[i];
    }
    std::array<double*, 8> variables;
    for (Index m = 0; m < signature.per_pair; ++m) variables[m] = in[signature.input(2 * k + m)];
    link.evaluate(ends_, listed, step, lanes, count, variables.data(), signature.per_pair);
  }

  void evaluate(Order order) {
    const PairKernel& kernel = data_.kernel;
    const auto function = data_.is_marginal ? kernel.margin : kernel.pair[static_cast<int>(order)];
    function(in, in[signature.inputs()], lanes, data_.table, out);
  }

  /// Sets column j of `to` to Σ source(variable) · ∂variable / ∂(link parameter j).
  template <class Source>
  void pull_back(const Source& source, Index parameters, Sheet& to, Index first_column) const {
    for (Index j = 0; j < parameters; ++j) std::fill_n(to[first_column + j], lanes, 0.0);
    for (const LinkBlock::Slope& slope : link.slopes()) {
      const double* from = out[source(2 * signature.per_site + slope.variable)];
      double* total = to[first_column + slope.parameter];
      for_each_lanes({0, lanes}, [&](Index i) {
        const Lanes x = Lanes::load(from + i);
        (Lanes::load(total + i) + (slope.column ? x * Lanes::load(slope.column + i) : x))
            .store(total + i);
      });
    }
  }

  /// Copies a strided column of the patch's sites, at each pair's first or second site.
  void take(const double* __restrict column, Index stride, Index side,
            double* __restrict to) const {
    const std::int32_t* at = members[side].data();
    for (Index i = 0, count = lanes; i < count; ++i) to[i] = column[at[i] * stride];
  }

  /// The design, with a row for each variable of each of the patch's sites, padded with zeros.
  const RowMatrix& rows() const { return rows_; }

  const Signature signature;
  LinkBlock link;
  MarginBlock margins;
  Sheet in, out;
  std::array<std::int32_t, kPairBlock> members[2];
  Index real = 0, lanes = 0;

 private:
  const PairData& data_;
  const Vector& theta_;
  const Patch* patch_ = nullptr;
  Sheet ends_;
  Matrix held_;  // By site: data, predictors, attributes and half the weight.
  RowMatrix rows_;
};

}  // namespace complik
