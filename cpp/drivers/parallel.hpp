// Threads. Work is cut into chunks by its size alone and sums are merged in chunk order, so the
// thread count never changes a digit. Threads live for one call, which keeps `fork` safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "math/lanes.hpp"

namespace complik {

inline std::atomic<int> thread_count{1};
/// Set on a thread that is itself one of a pool's workers.
inline thread_local bool works_alone = false;

inline int usable_threads() { return works_alone ? 1 : thread_count.load(); }

/// Throws if the user has interrupted. Set by the bindings; only the calling thread may use it.
inline void (*poll_user)() = [] {};

/// On a helper thread, the flag that says its call has failed.
inline thread_local const std::atomic<bool>* helped_call_failed = nullptr;

/// Throws if the work should stop. Long loops call it now and then.
inline void check_interrupt() {
  if (helped_call_failed == nullptr) return poll_user();
  if (*helped_call_failed) throw std::runtime_error("another thread failed");
}

struct Span {
  Index begin, end;
  Index size() const { return end - begin; }
};

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

/// Part `i` of [0, count) when that is cut into `parts` of nearly equal size.
inline Span nth_part(Index i, Index parts, Index count) {
  return {i * count / parts, (i + 1) * count / parts};
}

/// The items 0, ..., count - 1, in runs of about `grain` or more, each worth starting a thread for.
struct Chunks {
  Index count;
  Index grain = 1;
  Index most = 256;

  Index size() const { return std::clamp<Index>(count / grain, 1, most); }
};

/// Calls `body(item, chunk)` for every item. Each thread has its own copy of `body`, so whatever
/// that captures by value is private scratch space.
template <class Body>
void for_each_item(const Chunks& chunks, const Body& body) {
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const Index poll_every = std::min<Index>(chunks.grain, 64) | 1;
  const auto work = [&](bool is_caller) {
    if (!is_caller) helped_call_failed = &failed;
    try {
      Body own = body;
      for (Index chunk = next++; chunk < chunks.size(); chunk = next++) {
        const Span items = nth_part(chunk, chunks.size(), chunks.count);
        for (Index item = items.begin; item < items.end; ++item) {
          if (failed) return;
          if (item % poll_every == 0) check_interrupt();
          own(item, chunk);
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  try {
    for (Index i = 1; i < std::min<Index>(usable_threads(), chunks.size()); ++i) {
      helpers.emplace_back(work, false);
    }
  } catch (const std::system_error&) {
    // The system has no more threads to give: those already running share the work.
  }
  work(true);
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

/// The total that `body(item, total)` builds up over all items, starting from `zero`.
template <class Total, class Body>
Total sum_items(const Chunks& chunks, const Total& zero, Body body) {
  struct alignas(128) Partial {  // Totals that shared a cache line would slow each other.
    Total total;
  };
  std::vector<Partial> partials(chunks.size(), Partial{zero});
  for_each_item(chunks, [&partials, body = std::move(body)](Index item, Index chunk) mutable {
    body(item, partials[chunk].total);
  });
  for (std::size_t i = 1; i < partials.size(); ++i) partials[0].total += partials[i].total;
  return std::move(partials[0].total);
}

/// Calls `body(part)` on consecutive parts of `whole`, none longer than `length`.
template <class Body>
void for_each_part(Span whole, Index length, Body&& body) {
  for (Index begin = whole.begin; begin < whole.end; begin += length) {
    body(Span{begin, std::min(begin + length, whole.end)});
  }
}

/// Calls `body(i)` with the first index of each group of lanes that covers `span`.
template <class Body>
COMPLIK_FLATTEN void for_each_lanes(Span span, const Body body) {
  for (Index i = span.begin; i < span.end; i += kLanes) body(i);
}

/// Rows in a span that one thread handles at a time, and spans that are worth a thread.
inline constexpr Index kSpanRows = 4096;
inline constexpr Index kSpanGrain = 4;

inline Span nth_span(Index i, Index rows) {
  return {i * kSpanRows, std::min((i + 1) * kSpanRows, rows)};
}

/// Calls `body(span)` in parallel on spans that cover the rows.
template <class Body>
void for_each_span(Index rows, Body body) {
  for_each_item(
      Chunks{ceil_div(rows, kSpanRows), kSpanGrain},
      [rows, body = std::move(body)](Index i, Index) mutable { body(nth_span(i, rows)); });
}

/// The total that `body(span, total)` builds up over spans that cover the rows.
template <class Total, class Body>
Total sum_spans(Index rows, const Total& zero, Body body) {
  return sum_items(Chunks{ceil_div(rows, kSpanRows), kSpanGrain}, zero,
                   [rows, body = std::move(body)](Index i, Total& total) mutable {
                     body(nth_span(i, rows), total);
                   });
}

}  // namespace complik
