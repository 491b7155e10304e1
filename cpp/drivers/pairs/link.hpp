// How a density's pair variables, such as a covariance, follow from the parameters.
//
// Each is a sum of terms, parameter × feature, where a feature comes from the two sites'
// attributes. The first variable may then go through a curve: amplitude × curve(sum, shape).
#pragma once

#include <span>

#include "drivers/curve.hpp"
#include "drivers/parallel.hpp"
#include "math/products.hpp"

namespace complik {

enum class Feature : std::int64_t {
  kOne,
  kSquaredDistance,    // Over the attributes from `a` up to `b`.
  kDifferenceProduct,  // Of the differences in `a` and in `b`.
  kLag,                // The size of the difference in `a`.
  kFirst,              // The first site's `a`.
  kSecond,
  kShared,  // Half of a₁b₂ + a₂b₁, if the sites agree in the attribute `label`, and otherwise 0.
  kStored,  // Column `a` of the listed pairs' own table.
};

/// A row of `complik._objectives.link.Link.terms`. A parameter of -1 stands for the number 1.
struct Term {
  std::int64_t variable, parameter;
  Feature feature;
  std::int64_t a, b, label;
};

struct Link {
  std::span<const Term> terms;
  Eigen::Map<const RowMatrix> attributes, stored;
  Curve curve;
  Index shape, amplitude;  // Parameters, or -1.
  double sphere;
};

/// The pair variables of one block, with their derivatives in the link's parameters.
class LinkBlock {
 public:
  /// The derivative of one variable through one appearance of a parameter. A null column is 1.
  struct Slope {
    Index variable, parameter;
    const double* column;
  };

  LinkBlock(const Link& link, const double* parameters)
      : link_(link),
        parameters_(parameters),
        features_(link.terms.size()),
        slopes_(link.terms.size() + 1),
        curve_(6) {}

  /// `ends` holds the attributes of the first sites and then of the second ones.
  void evaluate(const Sheet& ends, Index listed, Index step, Index count, Index real,
                double* const* variables, Index variable_count) {
    for (Index m = 0; m < variable_count; ++m) std::fill_n(variables[m], count, 0.0);
    found_.clear();
    curved_.clear();
    for (Index t = 0; t < std::ssize(link_.terms); ++t) {
      const Term& term = link_.terms[t];
      double *feature = features_[t], *variable = variables[term.variable];
      find_feature(term, ends, listed, step, count, real, feature);
      const Lanes factor = term.parameter < 0 ? 1 : parameters_[term.parameter];
      for_each_lanes({0, count}, [&](Index i) {
        fma(factor, Lanes::load(feature + i), Lanes::load(variable + i)).store(variable + i);
      });
      if (term.parameter < 0) continue;
      if (term.variable == 0 && link_.curve.jets) {
        curved_.push_back({kSum, term.parameter, feature});
      } else {
        found_.push_back(
            {term.variable, term.parameter, term.feature == Feature::kOne ? nullptr : feature});
      }
    }
    if (link_.curve.jets) apply_curve(count, variables[0]);
  }

  const std::vector<Slope>& slopes() const { return found_; }

  /// Calls `add(i, j, total)` with Σ pull · ∂²(first variable) for each two appearances of
  /// parameters in the curve, where `pull` is the density's derivative in that variable.
  template <class Add>
  void add_curvature(const double* pull, Index count, const Add& add) {
    for (std::size_t u = 0; u < curved_.size(); ++u) {
      for (std::size_t v = 0; v <= u; ++v) {
        const Slope &a = curved_[u], &b = curved_[v];
        if (b.variable == kAmplitude) continue;
        const bool scaled = a.variable != kAmplitude;
        const double* bend = curve_[scaled ? 3 + a.variable + b.variable : 1 + b.variable];
        const double total = product_sum(count, pull, bend, a.column, b.column);
        add(a.parameter, b.parameter, u == v, total * (scaled ? amplitude() : 1));
      }
    }
  }

 private:
  enum : Index { kSum, kShape, kAmplitude };

  double amplitude() const { return link_.amplitude < 0 ? 1 : parameters_[link_.amplitude]; }

  void apply_curve(Index count, double* variable) {
    link_.curve.jets(link_.curve, variable, count, curve_);
    if (link_.shape >= 0) curved_.push_back({kShape, link_.shape, nullptr});
    const Lanes size = amplitude();
    for (Index k = 0; const Slope& inner : curved_) {
      double* column = slopes_[k++];
      const double* outer = curve_[1 + inner.variable];
      for_each_lanes({0, count}, [&](Index i) {
        const Lanes slope = size * Lanes::load(outer + i);
        (inner.column ? slope * Lanes::load(inner.column + i) : slope).store(column + i);
      });
      found_.push_back({0, inner.parameter, column});
    }
    for_each_lanes({0, count},
                   [&](Index i) { (size * Lanes::load(curve_[0] + i)).store(variable + i); });
    if (link_.amplitude < 0) return;
    curved_.push_back({kAmplitude, link_.amplitude, nullptr});
    found_.push_back({0, link_.amplitude, curve_[0]});
  }

  void find_feature(const Term& term, const Sheet& ends, Index listed, Index step, Index count,
                    Index real, double* out) const {
    const Index width = link_.attributes.cols();
    const auto fill = [&](const auto& formula) {
      for_each_lanes({0, count}, [&](Index i) {
        const auto end = [&](int side, Index a) { return Lanes::load(ends[side * width + a] + i); };
        Lanes(formula(end)).store(out + i);
      });
    };
    const Index a = term.a, b = term.b;
    switch (term.feature) {
      case Feature::kOne:
        return fill([](auto) { return 1.0; });
      case Feature::kSquaredDistance:
        fill([&](auto end) {
          Lanes total = 0.0;
          for (Index k = a; k < b; ++k) total += (end(0, k) - end(1, k)) * (end(0, k) - end(1, k));
          return total;
        });
        return chords_to_arcs(link_.sphere, count, out);
      case Feature::kDifferenceProduct:
        return fill([&](auto end) { return (end(0, a) - end(1, a)) * (end(0, b) - end(1, b)); });
      case Feature::kLag:
        return fill([&](auto end) { return abs(end(0, a) - end(1, a)); });
      case Feature::kFirst:
        return fill([&](auto end) { return end(0, a); });
      case Feature::kSecond:
        return fill([&](auto end) { return end(1, a); });
      case Feature::kShared:
        return fill([&](auto end) {
          const Lanes product = 0.5 * (end(0, a) * end(1, b) + end(1, a) * end(0, b));
          return where(end(0, term.label) == end(1, term.label), product);
        });
      case Feature::kStored:
        for (Index i = 0; i < count; ++i) {
          out[i] = listed >= 0 && i < real ? link_.stored(listed + i * step, a) : 0;
        }
    }
  }

  const Link& link_;
  const double* parameters_;
  Sheet features_, slopes_, curve_;
  std::vector<Slope> found_;
  std::vector<Slope> curved_;  // Here `variable` is the curve's argument.
};

}  // namespace complik
