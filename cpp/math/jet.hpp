// Second-order forward differentiation over lanes.
//
// A jet's type records which variables it depends on. Derivatives that are zero by construction
// have the type Zero, and cost nothing.
#pragma once

#include <tuple>
#include <type_traits>

#include "math/elementary.hpp"

namespace complik {

struct Zero {
  COMPLIK_INLINE operator Lanes() const { return 0.0; }
};
COMPLIK_INLINE Zero operator+(Zero, Zero) { return {}; }
COMPLIK_INLINE Zero operator*(Zero, Zero) { return {}; }
COMPLIK_INLINE Zero operator*(Zero, const Lanes&) { return {}; }
COMPLIK_INLINE Zero operator*(const Lanes&, Zero) { return {}; }
COMPLIK_INLINE Lanes operator+(Zero, const Lanes& x) { return x; }
COMPLIK_INLINE Lanes operator+(const Lanes& x, Zero) { return x; }

/// A value and its derivatives in the variables whose bits are set in `Variables`.
template <unsigned Variables, bool Curved = true>
struct Jet {
  static constexpr int kCount = std::popcount(Variables);
  static constexpr int kEnd = std::bit_width(Variables);

  Lanes value;
  std::array<Lanes, kCount> first;
  std::array<Lanes, Curved ? kCount * (kCount + 1) / 2 : 0> second;

  static constexpr bool has(int i) { return (Variables >> i & 1) != 0; }
  static constexpr int slot(int i) { return std::popcount(Variables & ((1u << i) - 1)); }
  static constexpr int slot(int i, int j) {
    return i < j ? slot(j, i) : slot(i) * (slot(i) + 1) / 2 + slot(j);
  }

  template <class I>
  COMPLIK_INLINE auto d(I) const {
    if constexpr (has(I::value)) {
      return first[slot(I::value)];
    } else {
      return Zero{};
    }
  }

  template <class I, class J>
  COMPLIK_INLINE auto d(I, J) const {
    if constexpr (Curved && has(I::value) && has(J::value)) {
      return second[slot(I::value, J::value)];
    } else {
      return Zero{};
    }
  }

  /// The jet whose derivatives are `rule(i)` and `rule(i, j)`.
  template <class Rule>
  static COMPLIK_INLINE Jet from(const Lanes& value, const Rule& rule) {
    Jet jet;
    jet.value = value;
    unroll<kEnd>([&]<class I>(I i) {
      if constexpr (has(I::value)) {
        jet.first[slot(I::value)] = rule(i);
        unroll<I::value + 1>([&]<class J>(J j) {
          if constexpr (Curved && has(J::value)) jet.second[slot(I::value, J::value)] = rule(i, j);
        });
      }
    });
    return jet;
  }
};

template <int I>
using Variable = Jet<1u << I, false>;
using Constant = Jet<0, false>;

/// Names variable I in `jet.d(by<I>)`.
template <int I>
inline constexpr std::integral_constant<int, I> by{};

template <int I>
COMPLIK_INLINE Variable<I> variable(const Lanes& value) {
  return {value, {Lanes(1.0)}, {}};
}

COMPLIK_INLINE Constant constant(const Lanes& value) { return {value, {}, {}}; }

/// The same jet, in a type that has room for more derivatives.
template <unsigned Wider, unsigned V, bool C>
COMPLIK_INLINE Jet<Wider> widened(const Jet<V, C>& x) {
  return Jet<Wider>::from(x.value, [&](auto... i) { return x.d(i...); });
}

/// The count of a value and its first and second derivatives in this many variables.
constexpr Index jet_size(Index variables) { return (variables + 1) * (variables + 2) / 2; }

/// Writes a jet's value and then its derivatives, and returns where they end.
template <unsigned V>
COMPLIK_INLINE Lanes* unpack(const Jet<V>& jet, Lanes* out) {
  *out++ = jet.value;
  for (const Lanes& x : jet.first) *out++ = x;
  for (const Lanes& x : jet.second) *out++ = x;
  return out;
}

template <class... Rules>
struct Rule : Rules... {
  using Rules::operator()...;
};
template <class... Rules>
Rule(Rules...) -> Rule<Rules...>;

template <unsigned A, bool CurvedA, unsigned B, bool CurvedB>
COMPLIK_INLINE auto operator+(const Jet<A, CurvedA>& a, const Jet<B, CurvedB>& b) {
  return Jet < A | B, CurvedA || CurvedB > ::from(a.value + b.value,
                                                  [&](auto... i) { return a.d(i...) + b.d(i...); });
}

template <unsigned A, bool CurvedA, unsigned B, bool CurvedB>
COMPLIK_INLINE auto operator*(const Jet<A, CurvedA>& a, const Jet<B, CurvedB>& b) {
  constexpr bool kCurved = CurvedA || CurvedB || (A != 0 && B != 0);
  return Jet<A | B, kCurved>::from(a.value * b.value,
                                   Rule{[&](auto i) { return a.d(i) * b.value + a.value * b.d(i); },
                                        [&](auto i, auto j) {
                                          return a.d(i, j) * b.value + a.value * b.d(i, j) +
                                                 a.d(i) * b.d(j) + a.d(j) * b.d(i);
                                        }});
}

template <unsigned A, bool CurvedA, unsigned B, bool CurvedB>
COMPLIK_INLINE auto select(const Mask& mask, const Jet<A, CurvedA>& a, const Jet<B, CurvedB>& b) {
  return Jet < A | B, CurvedA || CurvedB > ::from(select(mask, a.value, b.value), [&](auto... i) {
                                   return select(mask, a.d(i...), b.d(i...));
                                 });
}

/// The chain rule. `outer` holds a function's derivatives in its arguments, numbered from 0.
template <unsigned Arguments, unsigned... Variables, bool... Curved>
COMPLIK_INLINE auto compose(const Jet<Arguments>& outer, const Jet<Variables, Curved>&... inner) {
  const auto arguments = std::tie(inner...);
  const auto sum_over_arguments = [&](const auto& term) {
    return [&]<int... A>(std::integer_sequence<int, A...>) {
      return (term(by<A>, std::get<A>(arguments)) + ...);
    }(std::make_integer_sequence<int, sizeof...(inner)>{});
  };
  const auto first = [&](auto i) {
    return sum_over_arguments([&](auto a, const auto& x) { return outer.d(a) * x.d(i); });
  };
  const auto second = [&](auto i, auto j) {
    return sum_over_arguments([&](auto a, const auto& x) {
      const auto along_j = [&](auto b, const auto& y) { return outer.d(a, b) * y.d(j); };
      return outer.d(a) * x.d(i, j) + x.d(i) * sum_over_arguments(along_j);
    });
  };
  return Jet<(Variables | ...)>::from(outer.value, Rule{first, second});
}

/// A function of one jet, from its value and two derivatives.
template <unsigned V, bool C>
COMPLIK_INLINE auto compose(const Lanes& value, const Lanes& slope, const Lanes& curvature,
                            const Jet<V, C>& x) {
  return compose(Jet<1>{value, {slope}, {curvature}}, x);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto operator+(const Lanes& a, const Jet<V, C>& b) {
  return constant(a) + b;
}

template <unsigned V, bool C>
COMPLIK_INLINE auto operator*(const Lanes& a, const Jet<V, C>& b) {
  return constant(a) * b;
}

template <unsigned V, bool C>
COMPLIK_INLINE auto operator-(const Jet<V, C>& x) {
  return Jet<V, C>::from(-x.value, [&](auto... i) { return -x.d(i...); });
}

template <class A, unsigned V, bool C>
COMPLIK_INLINE auto operator-(const A& a, const Jet<V, C>& b) {
  return a + -b;
}

template <class A, unsigned V, bool C>
COMPLIK_INLINE auto operator/(const A& a, const Jet<V, C>& b) {
  const Lanes inverse = 1.0 / b.value;
  const Lanes square = inverse * inverse;
  return a * compose(inverse, -square, 2.0 * square * inverse, b);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto square(const Jet<V, C>& x) {
  return compose(x.value * x.value, x.value + x.value, 2.0, x);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto sqrt(const Jet<V, C>& x) {
  const Lanes root = sqrt(x.value), inverse = 1.0 / x.value, slope = 0.5 * root * inverse;
  return compose(root, slope, -0.5 * slope * inverse, x);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto log(const Jet<V, C>& x) {
  const Lanes inverse = 1.0 / x.value;
  return compose(log(x.value), inverse, -inverse * inverse, x);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto exp(const Jet<V, C>& x) {
  const Lanes value = select(x.value > 709.0, kInfinity, exp(x.value));
  return compose(value, value, value, x);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto logistic(const Jet<V, C>& x) {
  const Logistic p(x.value);
  const Lanes slope = p.upper * p.lower;
  return compose(p.upper, slope, slope * (p.lower - p.upper), x);
}

template <unsigned V, bool C>
COMPLIK_INLINE auto log_logistic(const Jet<V, C>& x) {
  const Logistic p(x.value);
  return compose(min(x.value, 0.0) - log1p_unit(p.tail), p.lower, -p.upper * p.lower, x);
}

/// log(exp(a) + exp(b)).
template <class A, class B>
COMPLIK_INLINE auto log_add_exp(const A& a, const B& b) {
  const Logistic p(a.value - b.value);
  const Lanes bend = p.upper * p.lower;
  const Lanes value = max(a.value, b.value) + log1p_unit(p.tail);
  return compose(Jet<0b11>{value, {p.upper, p.lower}, {bend, -bend, bend}}, a, b);
}

}  // namespace complik
