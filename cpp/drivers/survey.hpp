// One pass over the data that gathers all that validation and standardisation need.
#pragma once

#include "drivers/column.hpp"
#include "math/products.hpp"

namespace complik {

struct Survey {
  // Over each column's known values.
  Vector lowest, highest;
  Vector nonbinary;  // Positive if any of them is neither 0 nor 1.
  // Over the rows in which every column is known.
  double complete = 0;
  Vector mean;
  Matrix scatter;  // Lower triangle of the centred sums of products.

  explicit Survey(Index columns)
      : lowest(Vector::Constant(columns, kInfinity)),
        highest(-lowest),
        nonbinary(Vector::Zero(columns)),
        mean(nonbinary),
        scatter(Matrix::Zero(columns, columns)) {}

  /// Moves to the mean of these rows and `count` more, whose own scatter is already added.
  void pool(double count, const Vector& their_mean) {
    if (count == 0) return;
    const double share = count / (complete + count);
    for (Index j = 0; j < mean.size(); ++j) {
      const double gap = their_mean[j] - mean[j];
      for (Index i = j; i < mean.size(); ++i) {
        scatter(i, j) += complete * share * gap * (their_mean[i] - mean[i]);
      }
      mean[j] += share * gap;
    }
    complete += count;
  }

  Survey& operator+=(const Survey& other) {
    lowest = lowest.cwiseMin(other.lowest);
    highest = highest.cwiseMax(other.highest);
    nonbinary = nonbinary.cwiseMax(other.nonbinary);
    scatter += other.scatter;
    pool(other.complete, other.mean);
    return *this;
  }
};

inline Survey survey(const std::vector<Column>& columns, const Triple& shape) {
  constexpr Index kRows = 1024;
  const Index width = std::ssize(columns);
  Matrix values = Matrix::Zero(std::min(kRows, padded(volume(shape))), width);
  const auto body = [&, values, probe = Vector(values.rows()), mean = Vector(width)](
                        Span span, Survey& total) mutable {
    for_each_part(span, kRows, [&](Span block) {
      const Index rows = padded(block.size());
      probe.setZero();  // Turns NaN in the rows that are not complete.
      for (Index j = 0; j < width; ++j) {
        double* x = values.col(j).data();
        columns[j].read_flat(shape, block, kNaN, x);
        std::fill(x + block.size(), x + rows, kNaN);
        Lanes lowest = kInfinity, highest = -kInfinity, nonbinary = 0.0;
        for (Index i = 0; i < rows; i += kLanes) {
          const Lanes value = Lanes::load(x + i);
          lowest = select(value < lowest, value, lowest);
          highest = select(value > highest, value, highest);
          nonbinary = bit_or(nonbinary, where(abs(value * (value - 1.0)) > 0.0, 1.0));
          fma(value, 0.0, Lanes::load(&probe[i])).store(&probe[i]);
        }
        total.lowest[j] = std::min(total.lowest[j], array(lowest).minCoeff());
        total.highest[j] = std::max(total.highest[j], array(highest).maxCoeff());
        total.nonbinary[j] = std::max(total.nonbinary[j], array(nonbinary).maxCoeff());
      }
      const auto sum_complete = [&](const auto& value_at) {
        Lanes subtotal = 0.0;
        for (Index i = 0; i < rows; i += kLanes) {
          subtotal += where(is_number(Lanes::load(&probe[i])), value_at(i));
        }
        return sum(subtotal);
      };
      const double count = sum_complete([](Index) { return Lanes(1.0); });
      if (count == 0) return;
      for (Index j = 0; j < width; ++j) {
        double* x = values.col(j).data();
        const double centre = sum_complete([&](Index i) { return Lanes::load(x + i); }) / count;
        for (Index i = 0; i < rows; i += kLanes) {
          where(is_number(Lanes::load(&probe[i])), Lanes::load(x + i) - centre).store(x + i);
        }
        mean[j] = centre;
      }
      add_lower_products(values.topRows(rows), values.topRows(rows), total.scatter);
      total.pool(count, mean);
    });
  };
  return sum_spans(volume(shape), Survey(width), body);
}

}  // namespace complik
