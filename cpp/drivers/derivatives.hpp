#pragma once

#include "math/products.hpp"

namespace complik {

/// A sum of log-densities with its gradient and the lower triangle of its Hessian.
struct Derivatives {
  double value = 0;
  double count = 0;  // The total weight of the terms, unless the driver names another sum.
  Vector gradient;
  Matrix hessian;

  explicit Derivatives(Index parameters)
      : gradient(Vector::Zero(parameters)), hessian(Matrix::Zero(parameters, parameters)) {}

  Derivatives& operator+=(const Derivatives& other) {
    value += other.value;
    count += other.count;
    gradient += other.gradient;
    hessian += other.hessian;
    return *this;
  }
};

}  // namespace complik
