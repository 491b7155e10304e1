// Densities as the pair loop sees them: functions from columns to columns. The loop is
// then compiled once, and any density goes with any curve and any choice of pairs.
#pragma once

#include "drivers/sheet.hpp"
#include "math/table.hpp"

namespace complik {

/// How a density's variables are laid out: those of each site in turn, and then the pair's.
struct Signature {
  Index data, per_site, per_pair;

  constexpr Index variables() const { return 2 * per_site + per_pair; }
  /// The input columns are each site's data, then the variables.
  Index inputs() const { return 2 * data + variables(); }
  Index input(Index variable) const { return 2 * data + variable; }
  /// The output columns are the value, then the derivatives in a jet's order.
  Index outputs() const { return second(variables(), 0); }
  constexpr Index first(Index i) const { return 1 + i; }
  constexpr Index second(Index i, Index j) const {
    return i < j ? second(j, i) : 1 + variables() + i * (i + 1) / 2 + j;
  }
};

/// Simulated scores have sampling error, so rough first derivatives serve them.
enum class Order { kFirst, kSecond, kRoughFirst };

struct PairKernel {
  /// Writes weighted log-densities. At first order, only the first derivatives are written.
  using Evaluate = void (*)(const Sheet& in, const double* weights, Index count, const Table&,
                            Sheet& out);
  Signature signature;
  Evaluate pair[3], margin;
};

namespace detail {

template <class Density>
constexpr Signature signature_of() {
  Signature signature{1, 1, Density::kPerPair};
  if constexpr (requires { Density::kData; }) signature.data = Density::kData;
  if constexpr (requires { Density::kPerSite; }) signature.per_site = Density::kPerSite;
  return signature;
}

template <class Density, bool kPair, Order kOrder>
COMPLIK_FLATTEN void evaluate_block(const Sheet& in, const double* weights, Index count,
                                    [[maybe_unused]] const Table& table, Sheet& out) {
  static constexpr Signature kSignature = signature_of<Density>();
  static constexpr int kData = kSignature.data, kPerSite = kSignature.per_site;
  static constexpr int kVariables = 2 * kPerSite + Density::kPerPair;
  const Density density = [&] {
    if constexpr (requires { Density::kUsesTable; }) {
      return Density(table);
    } else {
      return Density();
    }
  }();
  for (Index i = 0; i < count; i += kLanes) {
    const auto data = [&](int side) {
      if constexpr (kData == 0) {
        return std::tuple<>();
      } else if constexpr (kData == 1) {
        return std::tuple(Lanes::load(in[side] + i));
      } else {
        std::array<Lanes, kData> values;
        unroll<kData>([&](auto d) { values[d] = Lanes::load(in[side * kData + d] + i); });
        return std::tuple(values);
      }
    };
    const auto term = [&]<int... V>(std::integer_sequence<int, V...>, const auto&... y) {
      const auto load = [&]<int I>(std::integral_constant<int, I>) {
        return variable<I>(Lanes::load(in[2 * kData + I] + i));
      };
      if constexpr (kPair) {
        return density.log_density(y..., load(by<V>)...);
      } else {
        return density.log_margin(y..., load(by<(V < kPerSite ? V : V + kPerSite)>)...);
      }
    };
    const auto jet = Lanes::load(weights + i) * [&] {
      const auto call = [&](const auto&... y) {
        return term(std::make_integer_sequence<int, kVariables - (kPair ? 0 : kPerSite)>{}, y...);
      };
      if constexpr (kPair) {
        return std::apply(call, std::tuple_cat(data(0), data(1)));
      } else {
        return std::apply(call, data(0));
      }
    }();
    if constexpr (kOrder == Order::kSecond) jet.value.store(out[0] + i);
    unroll<kVariables>([&]<class A>(A a) {
      Lanes(jet.d(a)).store(out[kSignature.first(a)] + i);
      if constexpr (kOrder == Order::kSecond) {
        unroll<A::value + 1>(
            [&](auto b) { Lanes(jet.d(a, b)).store(out[kSignature.second(a, b)] + i); });
      }
    });
  }
}

}  // namespace detail

/// `kCheap` adds a version without second derivatives, which pays if they are most of the work.
template <class Density, bool kCheap = false>
constexpr PairKernel kernel_of() {
  using detail::evaluate_block;
  const auto first = evaluate_block < Density, true, kCheap ? Order::kFirst : Order::kSecond > ;
  auto rough = first;
  if constexpr (requires { typename Density::Rough; }) {
    rough = evaluate_block<typename Density::Rough, true, Order::kFirst>;
  }
  return {detail::signature_of<Density>(),
          {first, evaluate_block<Density, true, Order::kSecond>, rough},
          evaluate_block<Density, false, Order::kSecond>};
}

}  // namespace complik
