// Random numbers addressed by a counter, so that any thread can make any of them, in any order.
#pragma once

#include "math/elementary.hpp"

namespace complik {

/// The SplitMix64 generator (Steele, Lea and Flood 2014), read at any position.
struct RandomStream {
  std::uint64_t key;

  std::uint64_t bits(Index position) const {
    std::uint64_t x = key + static_cast<std::uint64_t>(position) * 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  RandomStream substream(Index number) const { return {bits(number)}; }

  /// Uniform on (0, 1), never at either end.
  double uniform(Index position) const {
    return std::bit_cast<double>(bits(position) >> 12 | 0x3ff0000000000000) - (1 - 0x1p-53);
  }

  /// Writes standard logistic variates, rounding `count` up to whole lanes.
  void logistic(Index first, Index count, double* out) const {
    for (Index i = 0; i < padded(count); ++i) out[i] = uniform(first + i);
    for (Index i = 0; i < count; i += kLanes) {
      const Lanes u = Lanes::load(out + i);
      log(u / (1.0 - u)).store(out + i);
    }
  }
};

}  // namespace complik
