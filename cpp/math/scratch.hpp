#pragma once

#include <cstdlib>
#include <memory>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "math/products.hpp"

namespace complik {

/// A matrix of zeros that may be very large. Its pages are touched first by the threads that use
/// them, and are huge where the system allows: faulting in small ones costs more than most passes.
class Scratch {
 public:
  Scratch() = default;
  Scratch(Index rows, Index cols)
      : data_(static_cast<double*>(std::calloc(rows * cols + 1, sizeof(double)))),
        rows_(rows),
        cols_(cols) {
    if (!data_) throw std::bad_alloc();
#if defined(MADV_HUGEPAGE)
    const std::size_t bytes = rows * cols * sizeof(double);
    const auto page = reinterpret_cast<std::uintptr_t>(data_.get()) & ~std::uintptr_t{4095};
    if (bytes >= 1 << 22) madvise(reinterpret_cast<void*>(page), bytes, MADV_HUGEPAGE);
#endif
  }
  /// A copy has the same shape, and zeros of its own.
  Scratch(const Scratch& other) : Scratch(other.rows_, other.cols_) {}
  Scratch(Scratch&&) = default;
  Scratch& operator=(Scratch&&) = default;

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  double* operator[](Index col) const { return data_.get() + col * rows_; }
  Eigen::Map<Matrix> matrix() const { return {data_.get(), rows_, cols_}; }

 private:
  struct Free {
    void operator()(double* data) const { std::free(data); }
  };
  std::unique_ptr<double, Free> data_;
  Index rows_ = 0, cols_ = 0;
};

}  // namespace complik
