// Users' arrays are read where they lie, in any numeric type and with any strides.
#pragma once

#include <cmath>
#include <cstring>

#include "drivers/parallel.hpp"

namespace complik {

/// A position or an extent in three dimensions. Arrays with fewer have leading axes of length 1.
using Triple = std::array<Index, 3>;

inline Index volume(const Triple& shape) { return shape[0] * shape[1] * shape[2]; }

inline Index offset_of(const Triple& at, const Triple& strides) {
  return at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
}

inline Triple strides_of(const Triple& shape) { return {shape[1] * shape[2], shape[2], 1}; }

inline Triple position_of(Index flat, const Triple& shape) {
  return {flat / shape[2] / shape[1], flat / shape[2] % shape[1], flat % shape[2]};
}

template <class Stored>
COMPLIK_INLINE double to_double(Stored x) {
  return static_cast<double>(x);
}

/// Before AVX-512 no instruction converts 64-bit integers in bulk. Each half is therefore planted
/// in the mantissa of a power of two, which is then taken away.
COMPLIK_INLINE double to_double(std::int64_t x) {
  const auto bits = static_cast<std::uint64_t>(x);
  const double high = std::bit_cast<double>((bits >> 32) ^ 0x4530000080000000);
  const double low = std::bit_cast<double>((bits & 0xffffffff) | 0x4330000000000000);
  return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
}

/// One variable, delivered as (stored - shift) * factor.
struct Column {
  using Reader = void (*)(const Column&, const char*, Index, double, double*);

  const char* data = nullptr;
  Triple strides{};  // In bytes.
  Reader reader = nullptr;
  const bool* mask = nullptr;
  Triple mask_strides{};
  bool has_nodata = false;
  double nodata = 0;
  double shift = 0;
  double factor = 1;

  /// Reads `count` values along the last axis. Masked and nodata cells become `hidden`.
  void read(const Triple& at, Index count, double hidden, double* out) const {
    reader(*this, data + offset_of(at, strides), count, hidden, out);
    if (mask == nullptr) return;
    const bool* masked = mask + offset_of(at, mask_strides);
    const Index step = mask_strides[2];
    for (Index i = 0; i < count; ++i) out[i] = masked[i * step] ? hidden : out[i];
  }

  /// Starts fetching what `read` will need. A tile's lines are too short for the processor to see
  /// them coming.
  void prefetch(const Triple& at, Index count) const {
    constexpr Index kCacheLine = 64;
    if (strides[2] > kCacheLine) return;
    const char* from = data + offset_of(at, strides);
    for (Index byte = 0; byte < count * strides[2]; byte += kCacheLine) {
      packet::prefetch(reinterpret_cast<const double*>(from + byte));
    }
  }

  /// Reads the cells of an array of this shape whose C-order indices are `cells`.
  void read_flat(const Triple& shape, Span cells, double hidden, double* out) const {
    for (Index cell = cells.begin; cell < cells.end;) {
      const Triple at = position_of(cell, shape);
      const Index count = std::min(shape[2] - at[2], cells.end - cell);
      read(at, count, hidden, out + (cell - cells.begin));
      cell += count;
    }
  }

  template <class Stored>
  static void read_as(const Column& column, const char* from, Index count, double hidden,
                      double* __restrict out) {
    const double shift = column.shift, factor = column.factor, nodata = column.nodata;
    const auto convert = [&](auto step, auto is_nodata) {
      for (Index i = 0; i < count; ++i) {
        Stored stored;
        std::memcpy(&stored, from + i * step, sizeof stored);
        const double x = to_double(stored);
        const double scaled = (x - shift) * factor;
        out[i] = is_nodata(x) ? hidden : scaled;
      }
    };
    // A step known at compile time lets the loop vectorise.
    const auto convert_any_step = [&](auto is_nodata) {
      if (column.strides[2] == sizeof(Stored)) {
        convert(std::integral_constant<Index, sizeof(Stored)>{}, is_nodata);
      } else if (column.strides[2] == 0) {
        convert(std::integral_constant<Index, 0>{}, is_nodata);
      } else {
        convert(column.strides[2], is_nodata);
      }
    };
    if (!column.has_nodata) {
      convert_any_step([](double) { return false; });
    } else if (std::isnan(nodata)) {
      convert_any_step([](double x) { return x != x; });
    } else {
      convert_any_step([=](double x) { return x == nodata; });
    }
  }
};

}  // namespace complik
