// Markov chains for the binary field P(y) ∝ exp(Σ field_s y_s + Σ coupling_st y_s y_t).
//
// A site's state holds a lower and an upper bound on its value. A chain that starts with the bounds
// apart thus follows every possible start at once, which is what coupling from the past needs.
// A field of -inf holds a site at 0, where it does not act on its neighbours.
#pragma once

#include <numeric>

#include "drivers/sites/graph.hpp"
#include "drivers/sites/grid.hpp"
#include "math/random.hpp"

namespace complik {

/// The lower bound is the low byte and the upper bound the high one, so that one sum counts both.
using Bounds = std::uint16_t;
inline constexpr Bounds kSurelyOne = 0x101;

/// Bounds on the sum that a site receives from its neighbours.
struct Influence {
  double low = 0, high = 0;

  void add(double coupling, unsigned bounds) {
    const double a = coupling * (bounds & 0xff), b = coupling * (bounds >> 8);
    low += std::min(a, b);
    high += std::max(a, b);
  }
};

/// Calls `visit(neighbor, coupling)` for each neighbour of a site.
template <class Visit>
void visit_neighbors(const Graph& graph, const Vector& dependence, Index site, const Visit& visit) {
  for (Index k = 0; k < graph.directions(); ++k) {
    const Edges& of = graph.edges[k];
    for (Index e = of.starts[site]; e < of.starts[site + 1]; ++e) {
      visit(of.targets[e], dependence[k] * of.weights[e]);
    }
  }
}

template <class Visit>
void visit_neighbors(const Grid& grid, const Vector& dependence, Index site, const Visit& visit) {
  const Triple at = position_of(site, grid.shape);
  for (Index k = 0; k < grid.directions(); ++k) {
    for (const Triple& step : grid.steps[k]) {
      Triple to;
      for (int axis = 0; axis < 3; ++axis) to[axis] = grid.locate(axis, at[axis] + step[axis]);
      if (std::min({to[0], to[1], to[2]}) >= 0) {
        visit(offset_of(to, strides_of(grid.shape)), dependence[k]);
      }
    }
  }
}

template <class Layout>
struct BinaryChain {
  const Layout& layout;
  const Vector& dependence;
  const double* field;
  Bounds* state;

  /// One Gibbs update of every site. Each site's chance of a 1 is added to `chances`, if given.
  void sweep(RandomStream random, double* chances) const {
    const auto update = [&](Span sites, const auto& influence_on) {
      for_each_part(sites, kBlock, [&](Span block) {
        std::array<double, kBlock> noise, eta{};
        random.logistic(block.begin, block.size(), noise.data());
        // Alternate sites are seldom neighbours, so one update need not wait for the last.
        for (const Index parity : {0, 1}) {
          for (Index i = parity; i < block.size(); i += 2) {
            const Index site = block.begin + i;
            const Influence influence = influence_on(site);
            const double needed = noise[i] - field[site];
            state[site] =
                static_cast<Bounds>((needed < influence.low) | (needed < influence.high) << 8);
            eta[i] = field[site] + influence.low;
          }
        }
        if (chances == nullptr) return;
        for_each_lanes({0, block.size()},
                       [&](Index i) { Logistic(Lanes::load(&eta[i])).upper.store(&eta[i]); });
        for (Index i = 0; i < block.size(); ++i) chances[block.begin + i] += eta[i];
      });
    };
    visit_all(layout, update);
  }

  /// One Swendsen-Wang update, which turns whole clusters over. Gibbs updates alone would never
  /// leave an ordered phase. The bounds must have met.
  void flip_clusters(RandomStream random) const {
    const Index count = volume(layout.shape);
    std::vector<Index> parent(count);
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](Index site) {
      while (parent[site] != site) site = parent[site] = parent[parent[site]];
      return site;
    };
    std::vector<double> gain(count);  // In log probability, from turning a site or cluster over.
    Index draws = 0;
    double last_coupling = 0, bond_chance = 0;
    for (Index site = 0; site < count; ++site) {
      if (site % kSpanRows == 0) check_interrupt();
      // As a field of signs, a site feels half of each coupling as part of its own field.
      double own_field = field[site];
      visit_neighbors(layout, dependence, site, [&](Index other, double coupling) {
        if (field[other] == -kInfinity || field[site] == -kInfinity) return;
        own_field += coupling / 2;
        if (other > site || (state[site] == state[other]) != (coupling > 0)) return;
        if (coupling != last_coupling) {
          last_coupling = coupling;
          bond_chance = -std::expm1(-std::abs(coupling) / 2);
        }
        if (random.uniform(draws++) < bond_chance) parent[root(site)] = root(other);
      });
      gain[site] = state[site] ? -own_field : own_field;
    }
    for (Index site = 0; site < count; ++site) {
      if (root(site) != site) gain[root(site)] += gain[site];
    }
    for (Index site = 0; site < count; ++site) {
      const Index cluster = root(site);
      if (random.uniform(draws + cluster) * (1 + std::exp(-gain[cluster])) < 1) {
        state[site] ^= kSurelyOne;
      }
    }
  }

 private:
  Influence influence_on(Index site) const {
    Influence influence;
    visit_neighbors(layout, dependence, site,
                    [&](Index other, double coupling) { influence.add(coupling, state[other]); });
    return influence;
  }

  template <class Update>
  void visit_all(const Graph& graph, const Update& update) const {
    for_each_part({0, graph.size()}, kSpanRows, [&](Span sites) {
      check_interrupt();
      update(sites, [&](Index site) { return influence_on(site); });
    });
  }

  /// The grid is cut into an even number of slabs. Alternate ones share no edge, and run together.
  template <class Update>
  void visit_all(const Grid& grid, const Update& update) const {
    const Index layers = grid.shape[0] > 1 ? grid.shape[0] : grid.shape[1];
    const Index lines = grid.shape[0] * grid.shape[1];
    const Index pairs = std::min(layers / 2, volume(grid.shape) / (8 * kSpanRows));
    const Index slabs = std::max<Index>(2 * pairs, 1);
    for (Index parity = 0; parity < std::min<Index>(slabs, 2); ++parity) {
      for_each_item(Chunks{std::max<Index>(pairs, 1)}, [&](Index item, Index) {
        const Span slab = nth_part(2 * item + parity, slabs, layers);
        for (Index line = slab.begin * lines / layers; line < slab.end * lines / layers; ++line) {
          visit_line(grid, line, update);
        }
      });
    }
  }

  template <class Update>
  void visit_line(const Grid& grid, Index line, const Update& update) const {
    // Away from a line's ends, its sites have their neighbours at the same offsets.
    const Index length = grid.shape[2], first = line * length, last = first + length - 1;
    std::array<Index, 26> offsets;
    std::array<int, 13> ends;
    const Triple at = position_of(first, grid.shape);
    const Index directions = grid.directions();
    int count = 0;
    for (Index k = 0; k < directions; ++k) {
      for (const Triple& step : grid.steps[k]) {
        const Index plane = grid.locate(0, at[0] + step[0]), row = grid.locate(1, at[1] + step[1]);
        if (plane < 0 || row < 0) continue;
        offsets[count++] = offset_of({plane, row, step[2]}, strides_of(grid.shape)) - first;
      }
      ends[k] = count;
    }
    update({first, last + 1}, [&](Index site) {
      if (site == first || site == last) return influence_on(site);
      Influence influence;
      for (int k = 0, s = 0; k < directions; ++k) {
        unsigned bounds = 0;
        for (; s < ends[k]; ++s) bounds += state[site + offsets[s]];
        influence.add(dependence[k], bounds);
      }
      return influence;
    });
  }
};

}  // namespace complik
