#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "math/products.hpp"

namespace complik {

/// Large blocks get huge pages where the system allows: faulting in small ones would cost more than
/// most passes over them.
inline constexpr std::size_t kHugePage = 1 << 21;

inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
  const auto page = reinterpret_cast<std::uintptr_t>(data) & ~std::uintptr_t{4095};
  if (bytes >= kHugePage) madvise(reinterpret_cast<void*>(page), bytes, MADV_HUGEPAGE);
#endif
}

template <class T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <class U>
  HugePageAllocator(const HugePageAllocator<U>&) {}
  bool operator==(const HugePageAllocator&) const = default;

  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{count * sizeof(T) >= kHugePage ? kHugePage : 64};
  }
  T* allocate(std::size_t count) {
    void* data = ::operator new(count * sizeof(T), alignment(count));
    prefer_huge_pages(data, count * sizeof(T));
    return static_cast<T*>(data);
  }
  void deallocate(T* data, std::size_t count) { ::operator delete(data, alignment(count)); }
};

template <class T>
using LongVector = std::vector<T, HugePageAllocator<T>>;

/// A matrix of zeros that may be very large. Its pages are touched first by the threads that use
/// them.
class Scratch {
 public:
  Scratch() = default;
  Scratch(Index rows, Index cols)
      : data_(static_cast<double*>(std::calloc(rows * cols + 1, sizeof(double)))),
        rows_(rows),
        cols_(cols) {
    if (!data_) throw std::bad_alloc();
    prefer_huge_pages(data_.get(), rows * cols * sizeof(double));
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
