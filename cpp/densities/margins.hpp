// Parametric margins. From a site's `kData` data and `kPredictors` predictors, `at` gives the
// variables that a pair density sees, and then the log of the factor that turns their density into
// the response's.
#pragma once

#include "math/gamma.hpp"
#include "math/normal.hpp"

namespace complik::margins {

/// A function of a linear predictor and of a dispersion.
using Site = Jet<0b11>;
using Eta = Variable<0>;
using Spread = Variable<1>;

/// The normal quantile of a probability, from the log of it or of the `upper` tail.
COMPLIK_OUTLINE Site normal_score(const Site& log_tail, const Mask& upper) {
  return select(upper, -1.0, 1.0) * compose(normal_quantile_of_log(log_tail.value), log_tail);
}

/// log(-log u), from whichever of log u and log(1 - u) is the accurate one.
COMPLIK_OUTLINE Site log_depth(const Site& log_below, const Site& log_above) {
  return select(log_below.value < log_above.value, log(-log_below),
                log_above + log(log_quotient(-exp(log_above))));
}

COMPLIK_OUTLINE Site log_depth(const Site& score) {
  return log_depth(log_normal_cdf(score), log_normal_cdf(-score));
}

/// A continuous response's log-density, and the normal quantile of F(y).
struct Point {
  Site log_density, score;
};

/// A count's log probability, and the normal quantiles of F(y - 1) and F(y).
struct Step {
  Site log_density, low, high;
};

/// Stands for the infinite quantile at an end of a count's range.
inline constexpr double kEndless = 1e6;

/// The far limit comes from one tail, and the near one by adding y's own probability. `log_beyond`
/// is that of P(Y > y) where `upper` and otherwise of P(Y < y), unless that tail is `empty`.
COMPLIK_OUTLINE Step step_from(const Site& log_density, const Site& log_beyond, const Mask& upper,
                               const Mask& empty) {
  const Site outer =
      select(empty, constant(select(upper, kEndless, -kEndless)), normal_score(log_beyond, upper));
  const Site inner =
      normal_score(select(empty, log_density, log_add_exp(log_density, log_beyond)), upper);
  return {log_density, select(upper, inner, outer), select(upper, outer, inner)};
}

COMPLIK_OUTLINE Point normal(const Lanes& y, const Eta& mean, const Spread& variance) {
  const Site score = (y - mean) / sqrt(variance);
  return {-0.5 * (log(2 * std::numbers::pi * variance) + square(score)), score};
}

COMPLIK_OUTLINE Point gamma(const Lanes& y, const Eta& eta, const Spread& dispersion) {
  const Site shape = widened<0b11>(1.0 / dispersion), log_ratio = widened<0b11>(log(y) - eta);
  const Site x = shape * exp(log_ratio), log_flux = log_gamma_flux(shape, log_ratio);
  const Mask upper = x.value > shape.value + 1.0;
  const Site fraction = gamma_fraction(upper, variable<0>(x.value), variable<1>(shape.value));
  return {-log(y) + log_flux, normal_score(log_flux - compose(log(fraction), x, shape), upper)};
}

COMPLIK_OUTLINE Step bernoulli(const Lanes& y, const Eta& eta, const Spread&) {
  const Site log_density = widened<0b11>(log_logistic((y + y - 1.0) * eta));
  return step_from(log_density, log_density, y > 0.0, is_number(y));
}

COMPLIK_OUTLINE Step poisson(const Lanes& y, const Eta& eta, const Spread&) {
  const auto mean = exp(eta);
  const Site next = widened<0b11>(constant(y + 1.0));
  const Site log_density = select(y == 0.0, -mean, log_gamma_flux(next, eta - log(next)) - eta);
  const Mask upper = y > mean.value;
  // A count's upper tail is a gamma variable's lower one.
  const auto fraction = gamma_fraction(y <= mean.value, variable<0>(mean.value),
                                       constant(max(y + where(upper, 1.0), 1.0)));
  const Site log_beyond =
      log_density + select(upper, eta, constant(log(y))) - compose(log(fraction), mean);
  return step_from(log_density, log_beyond, upper, y == 0.0);
}

COMPLIK_OUTLINE Site log_negative_binomial(const Lanes& y, const Eta& eta,
                                           const Spread& dispersion) {
  const Site size = widened<0b11>(1.0 / dispersion), odds = eta + log(dispersion);
  const Site flux = log_beta_flux(widened<0b11>(constant(y + 1.0)), size, odds);
  return select(y == 0.0, size * log_logistic(-odds), flux - log_logistic(odds) - log(y + size));
}

COMPLIK_OUTLINE Step negative_binomial(const Lanes& y, const Eta& eta, const Spread& dispersion) {
  const auto size = 1.0 / dispersion;
  const Mask upper = (y > 0.0) & (y + 1.0 > exp(eta).value * (1.0 + dispersion.value));
  const Site odds = select(upper, 1.0, -1.0) * (eta + log(dispersion));
  const Spread own = variable<1>(size.value);
  // An empty tail gets a quick fraction.
  const Site fraction =
      beta_fraction(variable<0>(select(y == 0.0, -1000.0, odds.value)),
                    select(upper, constant(y + 1.0), own), select(upper, own, constant(y)));
  const Site factor = select(upper, (y + size) * logistic(odds), constant(y));
  const Site log_density = log_negative_binomial(y, eta, dispersion);
  return step_from(log_density, log_density + log(factor) - compose(log(fraction), odds, size),
                   upper, y == 0.0);
}

/// What the Gaussian copula reads. Its cells are `OrdinalPair`'s, which holds the margins too.
struct NormalScale {
  static auto of(const Point& point) { return std::tuple(point.score, point.log_density); }
  static COMPLIK_OUTLINE std::tuple<Site, Site, Site> of(const Step& step) {
    // A rectangle's derivatives lose the cube of its width. So a very narrow cell is widened about
    // its middle, which moves the copula's mean over it by about 1e-8 / (1 - ρ), and its margin is
    // put right.
    constexpr double kNarrowest = 5e-4;
    const Mask narrow = step.high.value - step.low.value < kNarrowest;
    const Site middle = 0.5 * (step.low + step.high), squared = square(middle);
    const Site log_wider = std::log(kNarrowest * kInverseRootTwoPi) - 0.5 * squared +
                           kNarrowest * kNarrowest / 24 * (-1.0 + squared);
    return {select(narrow, -kNarrowest / 2 + middle, step.low),
            select(narrow, kNarrowest / 2 + middle, step.high),
            select(narrow, step.log_density - log_wider, constant(0.0))};
  }
  static auto of_hazard(const Site& log_hazard) { return normal_score(-exp(log_hazard), {0.0}); }
};

/// What the other copulas read, as `copulas::Cell` defines it for a count.
struct DepthScale {
  static auto of(const Point& point) {
    return std::tuple(log_depth(point.score), point.log_density);
  }
  static COMPLIK_OUTLINE std::tuple<Site, Site, Site> of(const Step& step) {
    // Further into the upper tail than this log probability, a cell's dependence stops changing.
    constexpr double kThinnest = -150;
    const Site below = log_normal_cdf(step.high);
    const Site width =
        select(step.low.value == -kEndless, constant(0.0),
               log_depth(log_normal_cdf(step.low) - below, step.log_density - below));
    const Site depth = select(step.high.value == kEndless, -40.0 + width, log_depth(step.high));
    const Site excess = select(width.value < kThinnest, -kThinnest + width, constant(0.0));
    return {depth - excess, width - excess, step.log_density};
  }
  static auto of_hazard(const Site& log_hazard) { return log_hazard; }
};

/// A law with no dispersion has one predictor.
template <auto kLaw, class Scale, int kUsed>
struct Regression {
  static constexpr int kData = 1, kPredictors = kUsed;
  static auto at(const Lanes& y, const Eta& eta, const Spread& spread = variable<1>(1.0)) {
    return Scale::of(kLaw(y, eta, spread));
  }
};

/// A survival probability alone, from the log of a cumulative hazard.
template <class Scale>
struct Hazard {
  static constexpr int kData = 0, kPredictors = 1;
  static auto at(const Eta& log_hazard) {
    return std::tuple(Scale::of_hazard(widened<0b11>(log_hazard)), constant(0.0));
  }
};

template <class Scale>
struct Weibull {
  static constexpr int kData = 2, kPredictors = 2;
  static auto at(const Lanes& log_time, const Lanes& event, const Eta& eta, const Spread& shape) {
    const Site log_hazard = widened<0b11>(eta + log_time * shape);
    return std::tuple(Scale::of_hazard(log_hazard),
                      event * (-log_time + log_hazard + log(shape)) - exp(log_hazard));
  }
};

/// What `FrailtyPair` reads.
struct Frailty {
  static constexpr int kData = 1, kPredictors = 2;
  static auto at(const Lanes& y, const Eta& eta, const Spread& variance) {
    return std::tuple(eta + log(variance), 1.0 / variance, log_negative_binomial(y, eta, variance));
  }
};

/// A generalised extreme value, as a Gumbel one. It is undefined outside the support.
struct ExtremeValue {
  static constexpr int kData = 1, kPredictors = 3;
  static auto at(const Lanes& y, const auto& location, const auto& log_scale, const auto& shape) {
    const auto t = (y - location) * exp(-log_scale);
    const auto x = t * log_quotient(shape * t);
    return std::tuple(x, -log_scale - shape * x);
  }
};

}  // namespace complik::margins
