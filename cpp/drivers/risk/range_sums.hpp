// Sums over the times at which a row is at risk.
#pragma once

#include <numeric>

#include "drivers/risk/risk_data.hpp"
#include "math/scratch.hpp"

namespace complik {

/// Calls `visit(node)` on the few nodes of a binary tree that cover a range of its leaves exactly.
/// Node i has the children 2i and 2i + 1, and the leaves are the last `leaves` nodes.
template <class Visit>
void for_each_cover(Span range, Index leaves, const Visit& visit) {
  for (Index a = range.begin + leaves, b = range.end + leaves; a < b; a /= 2, b /= 2) {
    if (a % 2 == 1) visit(a++);
    if (b % 2 == 1) visit(--b);
  }
}

/// A vector for each time, whose first entry is the hazard there.
class RangeSums {
 public:
  RangeSums(const RiskOrder& order, Index width)
      : order_(order), width_(width), tails_(width, order.times()) {}

  double* at(Index time) { return tails_[time]; }

  /// To be called once, after every time's vector is filled in.
  void accumulate() {
    const Index times = order_.times();
    if (order_.has_leavers()) {
      tree_ = Scratch(width_, 2 * times);
      std::copy_n(tails_[0], width_ * times, tree_[times]);
      double* nodes = tree_[0];
      for (Index node = times - 1; node > 0; --node) {
        for (Index j = 0; j < width_; ++j) {
          nodes[node * width_ + j] =
              nodes[2 * node * width_ + j] + nodes[(2 * node + 1) * width_ + j];
        }
      }
    }
    for_each_item(order_.stratum_chunks(), [&, tails = tails_[0]](Index stratum, Index) {
      const Span own = order_.times_of(stratum);
      // A running sum in a register is several times faster than one passed on through memory.
      if (width_ == 1) {
        const auto last = std::reverse_iterator(tails + own.end);
        return void(std::partial_sum(last, last + own.size(), last));
      }
      for (Index i = (own.end - 1) * width_ - 1; i >= own.begin * width_; --i)
        tails[i] += tails[i + width_];
    });
  }

  /// Calls `add(sign, vector)` for parts that make up the sum from time `first` until a row leaves.
  /// The sum will be multiplied by the row's relative `risk`. `end` is where its stratum ends.
  template <class Add>
  void visit(Index row, Index first, Index end, double risk, const Add& add) const {
    const Index last = order_.has_leavers() ? order_.leaves[row] : end;
    if (first >= last) return;
    // A difference of running sums is quick, unless a huge risk would magnify its rounding error.
    if (last < end && risk * *tails_[last] > 1e4) {
      return for_each_cover({first, last}, order_.times(),
                            [&](Index node) { add(1.0, tree_[node]); });
    }
    add(1.0, tails_[first]);
    if (last < end) add(-1.0, tails_[last]);
  }

 private:
  const RiskOrder& order_;
  Index width_;
  Scratch tails_, tree_;
};

}  // namespace complik
