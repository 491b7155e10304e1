#pragma once

#include "math/scratch.hpp"

namespace complik {

/// Pairs that are evaluated together.
inline constexpr Index kPairBlock = 128;

/// Columns of one value for each pair of a block.
class Sheet {
 public:
  explicit Sheet(Index columns) : values_(columns * kStride) {}
  double* operator[](Index column) { return values_.data() + column * kStride; }
  const double* operator[](Index column) const { return values_.data() + column * kStride; }

 private:
  static constexpr Index kStride = kPairBlock + 8;  // A power of two would crowd a few cache sets.
  LongVector<double> values_;
};

}  // namespace complik
