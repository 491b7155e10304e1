// Nearest neighbours, and pairs within reach of each other.
#pragma once

#include "drivers/space/tree.hpp"

namespace complik {

/// For each lane, the smallest keys so far, in order. Insertion has no branch.
class Smallest {
 public:
  explicit Smallest(Index count) : keys_(count * kLanes) {}

  void clear() { std::ranges::fill(keys_, kInfinity); }
  Lanes largest() const { return Lanes::load(&keys_.back() + 1 - kLanes); }
  double key(Index rank, Index lane) const { return keys_[rank * kLanes + lane]; }

  void offer(Lanes key) {
    if (!any(key < largest())) return;
    for (double *at = keys_.data(), *end = at + keys_.size(); at < end; at += kLanes) {
      const Lanes held = Lanes::load(at);
      min(held, key).store(at);
      key = max(held, key);
    }
  }

 private:
  LongVector<double> keys_;
};

/// Finds each query's `count` smallest keys, and passes them to `found(batch, smallest)`. A key is
/// a squared distance, with the point's number in any `spare_bits`. With marks, only points marked
/// above the query count.
template <class Found>
void find_smallest(const Points& points, const double* marks, const Points& queries,
                   const double* query_marks, Index count, double spare_bits, const Found& found) {
  const Tree tree(points, marks);
  const std::vector<Batch> batches = Batch::covering(queries);
  const auto body = [&, smallest = Smallest(count)](Index b, Index) mutable COMPLIK_FLATTEN {
    const Batch& batch = batches[b];
    const Probe probe(queries, batch);
    const Lanes own = batch.lanes([&](Index i) { return marks ? query_marks[i] : -1; });
    const double lowest = array(own).minCoeff();
    Box centre;
    for (int k = 0; k < 3; ++k) centre.include(k, (probe.box.low[k] + probe.box.high[k]) / 2);
    smallest.clear();
    const auto wanted = [&](const Tree::Node& node) {
      // Without its low bits, a key lets no tie keep the search going among coincident points.
      const Lanes reach = bit_clear(smallest.largest(), spare_bits);
      return node.top > lowest && any(probe.squared_distance(node.box) < reach);
    };
    tree.search(batch.unit, &centre, wanted, [&](Span leaf) {
      for (Index i = leaf.begin; i < leaf.end; ++i) {
        if (marks && marks[i] <= lowest) continue;
        const Lanes key = bit_or(bit_clear(probe.squared_distance(points, i), spare_bits),
                                 bit_and(std::bit_cast<double>(i), spare_bits));
        smallest.offer(marks ? select(own < marks[i], key, kInfinity) : key);
      }
    });
    found(batch, smallest);
  };
  for_each_item(Chunks{std::ssize(batches), 32}, body);
}

/// Writes each point's distance to the k-th nearest other point, or infinity if there is none.
inline void find_radii(const Points& points, Index k, double* radii) {
  find_smallest(points, nullptr, points, nullptr, k + 1, 0.0,
                [&](const Batch& batch, const Smallest& smallest) {
                  for (Index i = 0; i < batch.span.size(); ++i) {
                    radii[batch.span.begin + i] = std::sqrt(smallest.key(k, i));
                  }
                });
}

/// Writes a row of `count` neighbours for each query, nearest first, ending in -1 if they run out.
inline void find_neighbors(const Points& points, const double* marks, const Points& queries,
                           const double* query_marks, Index count, std::int32_t* neighbors) {
  // The point's number rides in the low bits of its distance, which leaves that seven digits.
  static constexpr std::uint64_t kLow = (std::uint64_t{1} << 28) - 1;
  find_smallest(points, marks, queries, query_marks, count, std::bit_cast<double>(kLow),
                [&](const Batch& batch, const Smallest& smallest) {
                  for (Index i = 0; i < batch.span.size(); ++i) {
                    for (Index rank = 0; rank < count; ++rank) {
                      const double key = smallest.key(rank, i);
                      neighbors[(batch.span.begin + i) * count + rank] =
                          key == kInfinity ? -1 : std::bit_cast<std::uint64_t>(key) & kLow;
                    }
                  }
                });
}

/// The pairs i < j whose squared distance is at most the larger of their two `reach`es.
class ClosePairs {
 public:
  ClosePairs(const Points& points, const double* reach)
      : points_(points), reach_(reach), tree_(points, reach), batches_(Batch::covering(points)) {}

  /// Counts the pairs, and writes each point's own count. A count far above `most` comes from a
  /// sample instead, so that a refusal is quick.
  double count_unless_above(double most, std::int64_t* counts) const {
    const Index stride = batch_count() / 64;
    const double rough = stride > 8 ? count(stride, counts) * stride : 0;
    return rough > 10 * most ? rough : count(1, counts);
  }

  /// Point i's pairs go to the positions from starts[i] on.
  void list(const std::int64_t* starts, std::int32_t* first, std::int32_t* second) const {
    for_each_item(Chunks{batch_count(), 32}, [&](Index b, Index) COMPLIK_FLATTEN {
      const Batch& batch = batches_[b];
      std::array<std::int64_t, kLanes> next;
      std::copy_n(starts + batch.span.begin, batch.span.size(), next.begin());
      static const Lanes kBits = Batch{0, {0, kLanes}}.lanes([](Index i) { return std::exp2(i); });
      walk(batch, [&](Index other, const Mask& close) {
        for (auto bits = static_cast<std::uint64_t>(sum(where(close, kBits))); bits != 0;
             bits &= bits - 1) {
          const int lane = std::countr_zero(bits);
          first[next[lane]] = static_cast<std::int32_t>(batch.span.begin + lane);
          second[next[lane]++] = static_cast<std::int32_t>(other);
        }
      });
    });
  }

 private:
  Index batch_count() const { return std::ssize(batches_); }

  /// Counts the pairs of every `stride`-th batch, and writes each of those points' own count.
  double count(Index stride, std::int64_t* counts) const {
    const Chunks chunks{ceil_div(std::ssize(batches_), stride), 32};
    return sum_items(chunks, 0.0, [&](Index b, double& total) COMPLIK_FLATTEN {
      const Batch& batch =
          batches_[b * stride + std::min(stride, std::ssize(batches_) - b * stride) / 2];
      Lanes found = 0.0;
      walk(batch, [&](Index, const Mask& close) { found += where(close, 1.0); });
      const auto own = array(found);
      for (Index i = 0; i < batch.span.size(); ++i) {
        total += own[i];
        counts[batch.span.begin + i] = static_cast<std::int64_t>(own[i]);
      }
    });
  }

  template <class Visit>
  void walk(const Batch& batch, const Visit& visit) const {
    const Probe probe(points_, batch);
    const Lanes reach = batch.lanes([&](Index i) { return reach_[i]; });
    const Lanes number = Batch{0, {batch.span.begin, batch.span.begin + kLanes}}.lanes(
        [&](Index i) { return i < batch.span.end ? static_cast<double>(i) : kInfinity; });
    const auto wanted = [&](const Tree::Node& node) {
      return node.span.end > batch.span.begin &&
             any(probe.squared_distance(node.box) <= max(reach, node.top));
    };
    tree_.search(batch.unit, nullptr, wanted, [&](Span leaf) {
      for (Index j = leaf.begin; j < leaf.end; ++j) {
        visit(j, (probe.squared_distance(points_, j) <= max(reach, reach_[j])) &
                     (number < static_cast<double>(j)));
      }
    });
  }

  const Points& points_;
  const double* reach_;
  const Tree tree_;
  const std::vector<Batch> batches_;
};

}  // namespace complik
