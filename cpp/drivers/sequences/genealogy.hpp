// A sample's genealogy as it changes along a chromosome, in the SMC' form of the coalescent
// (Marjoram and Wall 2006), whose cost is linear in the length.
#pragma once

#include <numeric>
#include <span>

#include "drivers/parallel.hpp"
#include "math/random.hpp"

namespace complik {

/// Two lineages merge at rate 1. The leaves are the first nodes.
class Genealogy {
 public:
  Genealogy(Index leaves, RandomStream random)
      : leaves_(leaves), nodes_(2 * leaves - 1), random_(random) {
    renew();
  }

  /// Moves along the chromosome, over a stretch whose population recombination rate is `rho`.
  void advance(double rho) {
    if (rho > kUnlinked) return renew();
    while ((rho -= 2 * exponential() / length_) > 0) recombine();
  }

  /// Puts a mutation anywhere on the tree, and marks the leaves that inherit it.
  void mutate(std::uint8_t* carriers) { mark(point().first, carriers); }

 private:
  static constexpr double kUnlinked = 1000;
  static constexpr Index kNone = -1;

  struct Node {
    double time = 0;
    Index parent = kNone;
    std::array<Index, 2> children{};
  };

  double uniform() { return random_.uniform(drawn_++); }
  double exponential() { return -std::log(uniform()); }
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }

  double top(Index node) const {
    return nodes_[node].parent == kNone ? kInfinity : nodes_[nodes_[node].parent].time;
  }

  void renew() {
    std::vector<Index> open(leaves_);
    std::iota(open.begin(), open.end(), 0);
    times_.clear();
    double time = 0;
    for (Index k = leaves_, node = leaves_; k > 1; --k, ++node) {
      times_.push_back(time += 2 * exponential() / static_cast<double>(k * (k - 1)));
      std::swap(open[below(k)], open[k - 1]);
      Index& other = open[below(k - 1)];
      join(node, open[k - 1], other, time);
      other = node;
    }
    nodes_.back().parent = kNone;
    measure();
  }

  void join(Index node, Index a, Index b, double time) {
    nodes_[node].time = time, nodes_[node].children = {a, b};
    nodes_[a].parent = nodes_[b].parent = node;
  }

  void measure() { length_ = std::accumulate(times_.begin(), times_.end(), times_.back()); }

  /// Hangs `node` where `old` hung.
  void replace(Index old, Index node) {
    const Index parent = nodes_[node].parent = nodes_[old].parent;
    if (parent != kNone) nodes_[parent].children[nodes_[parent].children[1] == old] = node;
  }

  /// A uniform point on the tree: the node below it, and its time.
  std::pair<Index, double> point() {
    double left = uniform() * length_;
    for (Index node = 0; node < std::ssize(nodes_); ++node) {
      const double size = nodes_[node].parent == kNone ? 0 : top(node) - nodes_[node].time;
      if (left < size) return {node, nodes_[node].time + left};
      left -= size;
    }
    return {0, 0.0};  // Only by rounding.
  }

  /// Cuts a branch, whose lower part then merges with any older lineage, even its own.
  void recombine() {
    auto [cut, time] = point();
    Index passed = std::ranges::upper_bound(times_, time) - times_.begin();
    for (double wait = exponential();; time = times_[passed++]) {
      const auto rate = static_cast<double>(leaves_ - passed);
      if (rate == 1 || time + wait / rate < times_[passed]) {
        time += wait / rate;
        break;
      }
      wait -= rate * (times_[passed] - time);
    }
    Index target = cut;
    for (Index node = 0, skip = below(leaves_ - passed); node < std::ssize(nodes_); ++node) {
      if (nodes_[node].time <= time && time < top(node) && skip-- == 0) target = node;
    }
    if (target == cut) return;

    const Index joint = nodes_[cut].parent;
    const Index sibling = nodes_[joint].children[nodes_[joint].children[0] == cut];
    times_.erase(std::ranges::lower_bound(times_, nodes_[joint].time));
    times_.insert(std::ranges::lower_bound(times_, time), time);
    replace(joint, sibling);
    if (target == joint) target = sibling;
    replace(target, joint);
    join(joint, cut, target, time);
    measure();
  }

  void mark(Index node, std::uint8_t* carriers) const {
    if (node < leaves_) return void(carriers[node] = 1);
    for (const Index child : nodes_[node].children) mark(child, carriers);
  }

  const Index leaves_;
  std::vector<Node> nodes_;
  /// The inner nodes' times, sorted, and the branches' total length.
  std::vector<double> times_;
  double length_ = 0;
  const RandomStream random_;
  Index drawn_ = 0;
};

/// Writes a row of alleles for each site. `gaps` holds the rate between it and the one before.
inline void draw_haplotypes(Index size, std::span<const double> gaps, RandomStream random,
                            std::uint8_t* alleles) {
  Genealogy tree(size, random);
  std::fill_n(alleles, size * gaps.size(), 0);
  for (Index site = 0; site < std::ssize(gaps); ++site) {
    if (site % 256 == 0) check_interrupt();
    tree.advance(gaps[site]);
    tree.mutate(alleles + site * size);
  }
}

}  // namespace complik
