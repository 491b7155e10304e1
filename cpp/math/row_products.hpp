// Sums over rows that lie one after another in memory. The loops run in whole packets, so they read
// up to kRowSlack values past the last row, and their results for the extra columns mean nothing.
#pragma once

#include "math/elementary.hpp"
#include "math/products.hpp"

namespace complik {

inline constexpr Index kRowSlack = 8;

constexpr Index padded_width(Index width) {
  return (width + kRowSlack - 1) / kRowSlack * kRowSlack;
}

/// total += factor · row, where `total` has the padded width.
COMPLIK_INLINE void add_row(double factor, const double* row, Index width, double* total) {
  const Packet scale = packet::pset1<Packet>(factor);
  for (Index j = 0; j < width; j += kPacketSize) {
    const Packet sum = packet::ploadu<Packet>(total + j);
    packet::pstoreu(total + j, packet::pmadd(scale, packet::ploadu<Packet>(row + j), sum));
  }
}

/// out = factor · row, which overwrites up to kRowSlack values more.
COMPLIK_INLINE void copy_row(double factor, const double* row, Index width, double* out) {
  const Packet scale = packet::pset1<Packet>(factor);
  for (Index j = 0; j < width; j += kPacketSize) {
    packet::pstoreu(out + j, packet::pmul(scale, packet::ploadu<Packet>(row + j)));
  }
}

/// total += Σ weight · row, where `total` has the padded width. Eigen's product is slow for rows
/// that are not a whole number of packets.
COMPLIK_OUTLINE void add_rows(const double* rows, const double* weights, Index count, Index width,
                              double* total) {
  for (Index j = 0; j < width; j += kPacketSize) {
    Lanes sums = 0.0;
    const auto add = [&](Index r, Packet& sum) {
      sum = packet::pmadd(packet::pset1<Packet>(weights[r]),
                          packet::ploadu<Packet>(rows + r * width + j), sum);
    };
    Index r = 0;
    for (; r + kPackets <= count; r += kPackets)
      unroll<kPackets>([&](auto k) { add(r + k, sums.part[k]); });
    for (; r < count; ++r) add(r, sums.part[0]);
    Packet sum = packet::ploadu<Packet>(total + j);
    unroll<kPackets>([&](auto k) { sum = packet::padd(sum, sums.part[k]); });
    packet::pstoreu(total + j, sum);
  }
}

/// Σ weight · row rowᵀ.
class OuterProducts {
 public:
  explicit OuterProducts(Index width)
      : width_(width), upper_(Matrix::Zero(padded_width(width), padded_width(width))) {}

  void add(const double* rows, const double* weights, Index count) {
    for (Index j = 0; j < width_; j += kAcross) {
      const Index height = std::min(j + kAcross, width_);
      for (Index i = 0; i < height; i += 3 * kPacketSize) {
        if (height - i > 2 * kPacketSize) {
          add_tile<3>(rows, weights, count, i, j);
        } else if (height - i > kPacketSize) {
          add_tile<2>(rows, weights, count, i, j);
        } else {
          add_tile<1>(rows, weights, count, i, j);
        }
      }
    }
  }

  Matrix total() const {
    return upper_.topLeftCorner(width_, width_).selfadjointView<Eigen::Upper>();
  }

 private:
  static constexpr int kAcross = 4;

  /// A tile of the sum, `Down` packets by four columns, stays in registers while the rows go by.
  template <int Down>
  COMPLIK_OUTLINE void add_tile(const double* rows, const double* weights, Index count, Index i,
                                Index j) {
    Packet sums[Down * kAcross];
    unroll<Down * kAcross>([&](auto s) { sums[s] = packet::pset1<Packet>(0); });
    for (Index r = 0; r < count; ++r, rows += width_) {
      Packet weighted[Down];
      const Packet weight = packet::pset1<Packet>(weights[r]);
      unroll<Down>([&](auto d) {
        weighted[d] = packet::pmul(weight, packet::ploadu<Packet>(rows + i + d * kPacketSize));
      });
      unroll<kAcross>([&](auto a) {
        const Packet x = packet::pset1<Packet>(rows[j + a]);
        unroll<Down>([&](auto d) {
          sums[a * Down + d] = packet::pmadd(weighted[d], x, sums[a * Down + d]);
        });
      });
    }
    unroll<Down * kAcross>([&](auto s) {
      double* to = upper_.col(j + s / Down).data() + i + s % Down * kPacketSize;
      packet::pstoreu(to, packet::padd(packet::ploadu<Packet>(to), sums[s]));
    });
  }

  Index width_;
  Matrix upper_;
};

/// Σ weight · log(x), with the logs taken a block at a time.
class LogSum {
 public:
  void add(double weight, double x) {
    weights_[count_] = weight;
    values_[count_] = x;
    if (++count_ == kBlock) flush();
  }

  double total() {
    flush();
    return total_;
  }

 private:
  COMPLIK_OUTLINE void flush() {
    for (; count_ % kLanes != 0; ++count_) weights_[count_] = 0, values_[count_] = 1;
    Lanes subtotal = 0.0;
    for (Index i = 0; i < count_; i += kLanes) {
      subtotal = fma(Lanes::load(&weights_[i]), log(Lanes::load(&values_[i])), subtotal);
    }
    total_ += sum(subtotal);
    count_ = 0;
  }

  std::array<double, kBlock> weights_, values_;
  Index count_ = 0;
  double total_ = 0;
};

}  // namespace complik
