// Draws of a Gaussian field, from its conditionals.
#pragma once

#include "drivers/draws.hpp"
#include "drivers/space/conditionals.hpp"
#include "math/random.hpp"

namespace complik {

/// Adds `scale` times a standard normal to each value in `span`.
COMPLIK_FLATTEN inline void add_noise(RandomStream stream, double scale, Span span,
                                      double* values) {
  constexpr Index kRun = RandomStream::kNormalRun;
  std::array<double, kRun> normals;
  for_each_part(span, kRun, [&](Span run) {
    stream.normal(run.begin / kRun, normals.data());
    for (Index i = 0; i < run.size(); ++i) values[run.begin + i] += scale * normals[i];
  });
}

/// Draws `Width` fields side by side, point by point in `order`. They have the deviation `scale`.
template <int Width>
COMPLIK_FLATTEN void draw_in_order(const Conditionals<const double>& factor,
                                   std::span<const std::int64_t> order, double scale,
                                   RandomStream stream, double* out) {
  using Row = Eigen::Array<double, Width, 1>;
  constexpr Index kRun = RandomStream::kNormalRun;
  std::array<double, kRun> normals;
  for (Index t = 0; t < std::ssize(order); ++t) {
    if (t % 4096 == 0) check_interrupt();
    if (t * Width % kRun == 0) stream.normal(t * Width / kRun, normals.data());
    Row total = scale * std::sqrt(factor.variances[t]) * Row::Map(&normals[t * Width % kRun]);
    for (Index i = t * factor.count, end = i + factor.count; i < end; ++i) {
      if (factor.neighbors[i] < 0) break;
      total += factor.weights[i] * Row::Map(out + Index{factor.neighbors[i]} * Width);
    }
    Row::Map(out + order[t] * Width) = total;
  }
}

}  // namespace complik
