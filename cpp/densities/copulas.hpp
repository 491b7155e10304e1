// Copulas, and the ways of observing a pair through one. Each density is the pair's over the
// product of its margins', so the margins can be anything, and add nothing here.
//
// A site's variable x is the normal quantile of its uniform u for the Gaussian copula, and
// log(-log u) for the others. Both keep their precision in either tail.
#pragma once

#include "densities/dependence.hpp"
#include "math/bivariate_normal.hpp"
#include "math/quotients.hpp"

namespace complik {
namespace copulas {

// `exact` is log c(u, v), `given_first` is log(∂C/∂u / v), and `bounded` is log(C / uv). For two
// cells, `rectangle` is log(P / b₁b₂).

struct Gaussian {
  static auto exact(const auto& x1, const auto& x2, const auto& rho) {
    const auto area = (1.0 - rho) * (1.0 + rho);
    return 0.5 * (square(x2) - square(x2 - rho * x1) / area - log(area));
  }
  static auto given_first(const auto& x1, const auto& x2, const auto& rho) {
    return log_normal_cdf((x2 - rho * x1) / sqrt((1.0 - rho) * (1.0 + rho))) - log_normal_cdf(x2);
  }
  static auto bounded(const auto& x1, const auto& x2, const auto& rho) {
    return log_bivariate_normal_cdf(x1, x2, rho) - log_normal_cdf(x1) - log_normal_cdf(x2);
  }
};

/// A cell (a, b] of one margin, by h = -log b and by its width, log b - log a.
template <class H, class Width>
struct Cell {
  H log_h;
  Width log_width;
  Mask from_zero;  // Then a = 0, and the width means nothing.

  /// (b - a) / b.
  auto share() const { return select(from_zero, constant(1.0), -expm1(-exp(log_width))); }
};

/// A rectangle, from the changes in log C from its upper corner along each side,
/// and the second difference. Both terms are positive, so nothing cancels.
auto from_differences(const auto& cell1, const auto& cell2, const auto& log_corner,
                      const auto& along1, const auto& along2, const auto& mixed) {
  const Constant none = constant(0.0), all = constant(-1.0);
  const auto sides =
      select(cell1.from_zero, all, expm1(along1)) * select(cell2.from_zero, all, expm1(along2));
  const auto excess = exp(along1 + along2 + mixed) * expm1(-mixed);
  return log_corner + log(sides - select(cell1.from_zero | cell2.from_zero, none, excess));
}

struct Clayton {
  /// -log C, in a form that neither overflows nor fails at θ = 0.
  static auto depth(const auto& h1, const auto& h2, const auto& theta) {
    const auto most = select(h1.value > h2.value, h1, h2),
               least = select(h1.value > h2.value, h2, h1);
    const auto rest = exp(theta * (least - most)) * least * exp_quotient(-theta * least);
    return most + rest * log_quotient(theta * rest);
  }
  static auto exact(const auto& x1, const auto& x2, const auto& theta) {
    return log(1.0 + theta) + (1.0 + theta) * (exp(x1) + exp(x2)) -
           (1.0 + 2.0 * theta) * depth(exp(x1), exp(x2), theta);
  }
  static auto given_first(const auto& x1, const auto& x2, const auto& theta) {
    return (1.0 + theta) * (exp(x1) - depth(exp(x1), exp(x2), theta)) + exp(x2);
  }
  static auto bounded(const auto& x1, const auto& x2, const auto& theta) {
    return exp(x1) + exp(x2) - depth(exp(x1), exp(x2), theta);
  }
  static auto rectangle(const auto& cell1, const auto& cell2, const auto& theta) {
    const auto h1 = exp(cell1.log_h);
    const auto h2 = exp(cell2.log_h);
    const auto corner = depth(h1, h2, theta);
    const auto step = [&](const auto& h, const auto& width) {
      const auto exponent = theta * (h + width - corner);
      return exp(select(exponent.value < 200.0, exponent, constant(200.0))) * width *
             exp_quotient(-theta * width);
    };
    const auto s1 = step(h1, exp(cell1.log_width));
    const auto s2 = step(h2, exp(cell2.log_width));
    const auto both = theta * s1 * (s2 / (1.0 + theta * (s1 + s2)));
    return from_differences(cell1, cell2, h1 + h2 - corner, -s1 * log_quotient(theta * s1),
                            -s2 * log_quotient(theta * s2), both * log_quotient(theta * both));
  }
};

struct Gumbel {
  /// log(-log C).
  static auto log_depth(const auto& x1, const auto& x2, const auto& theta) {
    return log_add_exp(theta * x1, theta * x2) / theta;
  }
  static auto exact(const auto& x1, const auto& x2, const auto& theta) {
    const auto k = log_depth(x1, x2, theta);
    return bounded(x1, x2, theta) + (-1.0 + theta) * (x1 + x2 - 2.0 * k) - k +
           log(exp(k) + (-1.0 + theta));
  }
  static auto given_first(const auto& x1, const auto& x2, const auto& theta) {
    return bounded(x1, x2, theta) + (-1.0 + theta) * (x1 - log_depth(x1, x2, theta));
  }
  static auto bounded(const auto& x1, const auto& x2, const auto& theta) {
    return exp(x1) + exp(x2) - exp(log_depth(x1, x2, theta));
  }
  static auto rectangle(const auto& cell1, const auto& cell2, const auto& theta) {
    const auto k = log_depth(cell1.log_h, cell2.log_h, theta);
    const auto softplus = [](const auto& x) { return -log_logistic(-x); };
    // The log of the generator's rise across the cell, over its sum at the upper corner.
    const auto log_step = [&](const auto& cell) {
      const auto rise = theta * softplus(cell.log_width - cell.log_h);
      return theta * (cell.log_h - k) + rise + log(-expm1(-rise));
    };
    const auto r1 = log_step(cell1);
    const auto r2 = log_step(cell2);
    const auto power = 1.0 / theta;
    const auto p1 = expm1(power * softplus(r1));
    const auto p2 = expm1(power * softplus(r2));
    const auto whole = log_add_exp(softplus(r1), r2);
    const auto small =
        p1 * p2 + (1.0 + p1) * (1.0 + p2) * expm1(-power * softplus(r1 + r2 - whole));
    const auto mixed = select(min(p1.value, p2.value) > 1.0, expm1(power * whole) - p1 - p2, small);
    const auto fall = -exp(k);
    return from_differences(cell1, cell2, exp(cell1.log_h) + exp(cell2.log_h) + fall, fall * p1,
                            fall * p2, fall * mixed);
  }
};

struct Frank {
  /// (1 - exp(-θu)) / θ.
  static auto rise(const auto& u, const auto& theta) { return u * exp_quotient(-theta * u); }
  /// rise(1) - θ rise(u) rise(v), as a sum of positive terms.
  static auto slack(const auto& u, const auto& v, const auto& theta) {
    return exp(-theta * u) * rise(v, theta) + exp(-theta * v) * rise(1.0 - v, theta);
  }
  static auto uniform(const auto& x) { return exp(-exp(x)); }
  /// log(P / pq) for the rectangle (a1, a1 + p] × (a2, a2 + q].
  static auto log_ratio(const auto& a1, const auto& p, const auto& a2, const auto& q,
                        const auto& theta) {
    const Mask positive = theta.value > 0.0;
    const auto corners = slack(a1, select(positive, a2, a2 + q), theta) *
                         slack(a1 + p, select(positive, a2 + q, a2), theta);
    const auto ratio = exp_quotient(-theta) * exp(-theta * (a1 + a2)) * exp_quotient(-theta * p) *
                       exp_quotient(-theta * q) / corners;
    return log(ratio * log_quotient(select(positive, theta, -theta) * ratio * p * q));
  }
  static auto exact(const auto& x1, const auto& x2, const auto& theta) {
    const auto u = uniform(x1);
    const auto v = uniform(x2);
    return log(exp_quotient(-theta)) - theta * (u + v) - 2.0 * log(slack(u, v, theta));
  }
  static auto given_first(const auto& x1, const auto& x2, const auto& theta) {
    const auto u = uniform(x1);
    const auto v = uniform(x2);
    return log(exp_quotient(-theta * v) / slack(u, v, theta)) - theta * u;
  }
  static auto bounded(const auto& x1, const auto& x2, const auto& theta) {
    return log_ratio(constant(0.0), uniform(x1), constant(0.0), uniform(x2), theta);
  }
  static auto rectangle(const auto& cell1, const auto& cell2, const auto& theta) {
    const auto b1 = uniform(cell1.log_h);
    const auto b2 = uniform(cell2.log_h);
    const auto share1 = cell1.share();
    const auto share2 = cell2.share();
    return log_ratio(b1 * (1.0 - share1), b1 * share1, b2 * (1.0 - share2), b2 * share2, theta) +
           log(share1) + log(share2);
  }
};

}  // namespace copulas

template <class Copula>
struct ContinuousPair : DependenceAlone {
  static constexpr int kData = 0;
  static auto log_density(const auto&... x) { return Copula::exact(x...); }
};

/// The uniforms are survival probabilities, and the data say which times are events.
template <class Copula>
struct CensoredPair : DependenceAlone {
  static auto log_density(const Lanes& event1, const Lanes& event2, const auto& x1, const auto& x2,
                          const auto& theta) {
    const Mask first = event1 > 0.0;
    const auto one = Copula::given_first(select(first, x1, x2), select(first, x2, x1), theta);
    return select(event1 == event2,
                  select(first, Copula::exact(x1, x2, theta), Copula::bounded(x1, x2, theta)), one);
  }
};

/// The data say which cells begin at 0. The Gaussian copula's rectangles are `OrdinalPair`'s.
template <class Copula>
struct DiscretePair : DependenceAlone {
  static constexpr int kPerSite = 2;

  static auto log_density(const Lanes& lowest1, const Lanes& lowest2, const auto& x1,
                          const auto& width1, const auto& x2, const auto& width2,
                          const auto& theta) {
    const copulas::Cell<decltype(x1), decltype(width1)> cell1{x1, width1, lowest1 > 0.0};
    const copulas::Cell<decltype(x2), decltype(width2)> cell2{x2, width2, lowest2 > 0.0};
    return Copula::rectangle(cell1, cell2, theta) - log(cell1.share()) - log(cell2.share());
  }
};

}  // namespace complik
