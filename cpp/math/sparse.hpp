#pragma once

#include <Eigen/SparseCore>

#include "math/products.hpp"

namespace complik {

using SparseRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;

}  // namespace complik
