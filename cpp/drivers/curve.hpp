// Correlation curves as the drivers see them: functions from columns to columns.
#pragma once

#include <cmath>

#include "drivers/sheet.hpp"
#include "math/table.hpp"

namespace complik {

/// A curve at one shape.
struct Curve {
  /// Writes the value alone, which may replace `s`, or else the six columns of a jet in (s, shape).
  void (*values)(const Curve&, const double* s, Index count, double* out) = nullptr;
  void (*jets)(const Curve&, const double* s, Index count, Sheet& out) = nullptr;
  double shape = 0;
  Table table;

  template <class Formula>
  static Curve of() {
    return {write_values<Formula>, write_jets<Formula>, 0, {}};
  }

 private:
  /// At 0 a square root has no derivative. Just above, it has one that a separation of 0 cancels.
  static Lanes lifted(const double* s) { return Lanes::load(s) + 1e-100; }

  template <class Formula>
  static COMPLIK_FLATTEN void write_values(const Curve& curve, const double* s, Index count,
                                           double* out) {
    for (Index i = 0; i < count; i += kLanes) {
      Formula::at(constant(lifted(s + i)), constant(curve.shape), curve.table).value.store(out + i);
    }
  }

  template <class Formula>
  static COMPLIK_FLATTEN void write_jets(const Curve& curve, const double* s, Index count,
                                         Sheet& out) {
    for (Index i = 0; i < count; i += kLanes) {
      const auto jet =
          Formula::at(variable<0>(lifted(s + i)), variable<1>(curve.shape), curve.table);
      const Lanes columns[] = {jet.value,           jet.d(by<0>),        jet.d(by<1>),
                               jet.d(by<0>, by<0>), jet.d(by<1>, by<0>), jet.d(by<1>, by<1>)};
      unroll<6>([&](auto k) { columns[k].store(out[k] + i); });
    }
  }
};

/// Turns squared chords of a sphere into squared arcs. A radius of 0 stands for flat space.
inline void chords_to_arcs(double radius, Index count, double* squares) {
  for (Index i = 0; i < count && radius > 0; ++i) {
    const double arc = 2 * radius * std::asin(std::min(std::sqrt(squares[i]) / (2 * radius), 1.0));
    squares[i] = arc * arc;
  }
}

}  // namespace complik
