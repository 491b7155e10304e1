// Sums of products over a block of rows. Row counts are whole numbers of lanes.
#pragma once

#include "math/lanes.hpp"

namespace complik {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Columns = Eigen::Ref<const Matrix>;

/// Rows per block: a few columns of this length stay in the first-level cache.
inline constexpr Index kBlock = 256;

inline double dot(const double* a, const double* b, Index count) {
  Lanes total = 0.0;
  for (Index i = 0; i < count; i += kLanes) {
    total = fma(Lanes::load(a + i), Lanes::load(b + i), total);
  }
  return sum(total);
}

/// Σ a b c d, where a null factor is 1.
inline double product_sum(Index count, const double* a, const double* b = nullptr,
                          const double* c = nullptr, const double* d = nullptr) {
  Lanes total = 0.0;
  for (Index i = 0; i < count; i += kLanes) {
    Lanes product = Lanes::load(a + i);
    for (const double* factor : {b, c, d}) {
      if (factor) product = product * Lanes::load(factor + i);
    }
    total += product;
  }
  return sum(total);
}

/// Adds aᵀb to `total`, for one column b. Three columns of `a` share each load of b.
COMPLIK_FLATTEN inline void add_dots(const Columns& a, const double* b, double* total) {
  const Index rows = a.rows(), stride = a.outerStride();
  const auto group = [&]<int Width>(std::integral_constant<int, Width>, Index first) {
    const double* columns = a.data() + first * stride;
    std::array<Lanes, Width> sums;
    sums.fill(0.0);
    for (Index i = 0; i < rows; i += kLanes) {
      const Lanes shared = Lanes::load(b + i);
      unroll<Width>(
          [&](auto k) { sums[k] = fma(Lanes::load(columns + k * stride + i), shared, sums[k]); });
    }
    unroll<Width>([&](auto k) { total[first + k] += sum(sums[k]); });
  };
  Index j = 0;
  for (; j + 3 <= a.cols(); j += 3) group(std::integral_constant<int, 3>{}, j);
  if (a.cols() - j == 2) group(std::integral_constant<int, 2>{}, j);
  if (a.cols() - j == 1) group(std::integral_constant<int, 1>{}, j);
}

/// Sets row i of `out` to row i of `rows` times `factors[i]`.
inline void scale_rows(const double* factors, const Columns& rows, Eigen::Ref<Matrix> out) {
  for (Index j = 0, count = rows.rows(); j < rows.cols(); ++j) {
    const double* from = rows.col(j).data();
    double* to = out.col(j).data();
    for (Index i = 0; i < count; i += kLanes) {
      (Lanes::load(factors + i) * Lanes::load(from + i)).store(to + i);
    }
  }
}

/// Adds aᵀb to the lower triangle of `total`.
inline void add_lower_products(const Columns& a, const Columns& b, Eigen::Ref<Matrix> total) {
  // Eigen's product first repacks its operands, which pays only when each is used many times.
  constexpr Index kFewColumns = 16;
  if (a.cols() > kFewColumns) {
    total.triangularView<Eigen::Lower>() += a.transpose() * b;
    return;
  }
  for (Index j = 0; j < b.cols(); ++j) {
    add_dots(a.rightCols(a.cols() - j), b.col(j).data(), &total(j, j));
  }
}

inline Matrix symmetric_from_lower(const Matrix& lower) {
  return lower.selfadjointView<Eigen::Lower>();
}

}  // namespace complik
