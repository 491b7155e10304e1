// A handful of doubles that compute together, held in Eigen's packets.
//
// Eigen's arrays vectorise neither comparisons nor selects, and pass every named intermediate
// through memory. Its packets do both and stay in registers.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#if defined(_MSC_VER)
#define COMPLIK_INLINE __forceinline
#define COMPLIK_FLATTEN
#define COMPLIK_OUTLINE inline __declspec(noinline)
#elif defined(COMPLIK_SANITIZED)
// Instrumenting a flattened loop would take the compiler hours.
#define COMPLIK_INLINE inline
#define COMPLIK_FLATTEN
#define COMPLIK_OUTLINE inline
#else
#if defined(__clang__)
#define COMPLIK_INLINE inline __attribute__((always_inline))
#else
#define COMPLIK_INLINE inline  // Forcing it would hide nested lambdas from GCC's `flatten`.
#endif
/// Marks a loop whose callees must all be inlined, so that unused derivatives are never computed.
#define COMPLIK_FLATTEN __attribute__((flatten))
/// Marks a long function, which would only slow the build if it were copied into each caller.
#define COMPLIK_OUTLINE inline __attribute__((noinline, flatten))
#endif

namespace complik {

using Index = Eigen::Index;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

namespace packet = Eigen::internal;
using Packet = packet::packet_traits<double>::type;
inline constexpr Index kPacketSize = packet::packet_traits<double>::size;
/// Several packets advance together because a polynomial is one long chain of dependent steps.
inline constexpr int kPackets = 4;
inline constexpr Index kLanes = kPackets * kPacketSize;

/// The smallest whole number of lanes that holds `count` values.
constexpr Index padded(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

struct Lanes {
  Packet part[kPackets];

  Lanes() = default;
  COMPLIK_INLINE Lanes(Packet a, Packet b, Packet c, Packet d) : part{a, b, c, d} {}
  COMPLIK_INLINE Lanes(double x) {
    part[0] = part[1] = part[2] = part[3] = packet::pset1<Packet>(x);
  }
  // The default copy may move half a packet at a time, and the next load then stalls.
  COMPLIK_INLINE Lanes(const Lanes& x) : part{x.part[0], x.part[1], x.part[2], x.part[3]} {}
  COMPLIK_INLINE Lanes& operator=(const Lanes& x) {
    part[0] = x.part[0], part[1] = x.part[1], part[2] = x.part[2], part[3] = x.part[3];
    return *this;
  }

  static COMPLIK_INLINE Lanes load(const double* from) {
    const auto at = [=](int i) { return packet::ploadu<Packet>(from + i * kPacketSize); };
    return {at(0), at(1), at(2), at(3)};
  }
  COMPLIK_INLINE void store(double* to) const {
    const auto at = [&](int i) { packet::pstoreu(to + i * kPacketSize, part[i]); };
    at(0), at(1), at(2), at(3);
  }
};

/// Reads the lanes that begin at `i`, filling those past `end`.
inline Lanes load_within(const double* values, Index i, Index end, double fill) {
  if (i + kLanes <= end) return Lanes::load(values + i);
  std::array<double, kLanes> rest;
  rest.fill(fill);
  std::copy(values + i, values + end, rest.begin());
  return Lanes::load(rest.data());
}

/// All bits set in the lanes where a condition holds.
struct Mask {
  Lanes bits;
};

// Written out, because a loop would be unrolled too late for the packets to stay in registers.
#define COMPLIK_PACKET(index, expression) \
  {                                       \
    constexpr int i = index;              \
    result.part[i] = (expression);        \
  }
#define COMPLIK_EACH_PACKET(expression) \
  Lanes result;                         \
  COMPLIK_PACKET(0, expression)         \
  COMPLIK_PACKET(1, expression)         \
  COMPLIK_PACKET(2, expression)         \
  COMPLIK_PACKET(3, expression)         \
  return { result }

#define COMPLIK_BINARY(Result, name, operation)                   \
  COMPLIK_INLINE Result name(const Lanes& a, const Lanes& b) {    \
    COMPLIK_EACH_PACKET(packet::operation(a.part[i], b.part[i])); \
  }

COMPLIK_BINARY(Lanes, operator+, padd)
COMPLIK_BINARY(Lanes, operator-, psub)
COMPLIK_BINARY(Lanes, operator*, pmul)
COMPLIK_BINARY(Lanes, operator/, pdiv)
COMPLIK_BINARY(Lanes, min, pmin)  // What min and max make of NaN depends on the processor.
COMPLIK_BINARY(Lanes, max, pmax)
COMPLIK_BINARY(Lanes, bit_and, pand)
COMPLIK_BINARY(Lanes, bit_or, por)
COMPLIK_BINARY(Lanes, bit_xor, pxor)
COMPLIK_BINARY(Lanes, bit_clear, pandnot)
COMPLIK_BINARY(Mask, operator<, pcmp_lt)
COMPLIK_BINARY(Mask, operator<=, pcmp_le)
COMPLIK_BINARY(Mask, operator==, pcmp_eq)

COMPLIK_INLINE Lanes sqrt(const Lanes& x) { COMPLIK_EACH_PACKET(packet::psqrt(x.part[i])); }

COMPLIK_INLINE Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) {
  COMPLIK_EACH_PACKET(packet::pmadd(a.part[i], b.part[i], c.part[i]));
}

COMPLIK_INLINE Lanes select(const Mask& mask, const Lanes& yes, const Lanes& no) {
  COMPLIK_EACH_PACKET(packet::pselect(mask.bits.part[i], yes.part[i], no.part[i]));
}

/// Shifts the 64 bits of each lane, leftwards for a positive count. Eigen has no such packet call.
template <int Count>
COMPLIK_INLINE Packet shift_bits(const Packet& x) {
#if defined(__GNUC__)
  using Words [[gnu::vector_size(sizeof(Packet))]] = std::uint64_t;
  const Words words = reinterpret_cast<Words>(x);
  return reinterpret_cast<Packet>(Count > 0 ? words << (Count & 63) : words >> (-Count & 63));
#else
  auto words = std::bit_cast<std::array<std::uint64_t, kPacketSize> >(x);
  for (auto& word : words) word = Count > 0 ? word << (Count & 63) : word >> (-Count & 63);
  return std::bit_cast<Packet>(words);
#endif
}

template <int Count>
COMPLIK_INLINE Lanes shift_bits(const Lanes& x) {
  COMPLIK_EACH_PACKET(shift_bits<Count>(x.part[i]));
}

#undef COMPLIK_BINARY
#undef COMPLIK_EACH_PACKET
#undef COMPLIK_PACKET

COMPLIK_INLINE Lanes operator-(const Lanes& x) { return bit_xor(x, -0.0); }
COMPLIK_INLINE Lanes abs(const Lanes& x) { return bit_clear(x, -0.0); }
COMPLIK_INLINE Lanes& operator+=(Lanes& a, const Lanes& b) { return a = a + b; }
COMPLIK_INLINE Mask operator>(const Lanes& a, const Lanes& b) { return b < a; }
COMPLIK_INLINE Mask operator&(const Mask& a, const Mask& b) { return {bit_and(a.bits, b.bits)}; }
COMPLIK_INLINE Mask operator|(const Mask& a, const Mask& b) { return {bit_or(a.bits, b.bits)}; }
COMPLIK_INLINE Mask is_number(const Lanes& x) { return x == x; }

/// `x` where the mask holds and 0 elsewhere. Unlike a product with 0, this removes NaN.
COMPLIK_INLINE Lanes where(const Mask& mask, const Lanes& x) { return bit_and(mask.bits, x); }
COMPLIK_INLINE Lanes unless(const Mask& mask, const Lanes& x) { return bit_clear(x, mask.bits); }

/// `x`, negated in the lanes where `sign` is negative.
COMPLIK_INLINE Lanes flip_sign(const Lanes& x, const Lanes& sign) {
  return bit_xor(x, bit_and(sign, -0.0));
}

/// The lanes as an Eigen array, for reductions.
COMPLIK_INLINE Eigen::Array<double, kLanes, 1> array(const Lanes& x) {
  Eigen::Array<double, kLanes, 1> values;
  x.store(values.data());
  return values;
}

COMPLIK_INLINE double sum(const Lanes& x) {
  using packet::padd;
  return packet::predux(padd(padd(x.part[0], x.part[1]), padd(x.part[2], x.part[3])));
}

/// Whether the condition holds in some lane.
COMPLIK_INLINE bool any(const Mask& mask) { return sum(where(mask, 1.0)) > 0; }

/// Calls `body` with each of 0, ..., Count - 1 as a compile-time constant.
template <int Count, class Body>
COMPLIK_INLINE void unroll(Body&& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

}  // namespace complik
