#pragma once

#include "bindings/arrays.hpp"
#include "drivers/sites/graph.hpp"
#include "drivers/sites/grid.hpp"

namespace complik {

/// Reads a `complik._structure.layouts.Grid`.
inline Grid to_grid(py::handle source) {
  Grid grid{to_triple(source.attr("shape"), 1), source.attr("torus").cast<bool>(), {}};
  grid.before = to_triple(source.attr("before"), 0),
  grid.after = to_triple(source.attr("after"), 0);
  Index count = 0;
  for (const py::handle direction : source.attr("steps")) {
    auto& steps = grid.steps.emplace_back();
    for (const py::handle step : direction) steps.push_back(to_triple(step, 0));
    count += std::ssize(steps);
  }
  require(count <= 26 && grid.directions() <= 13, "too many steps");
  return grid;
}

/// Reads a `complik._structure.layouts.Graph`.
inline Graph to_graph(py::handle source) {
  Graph graph{to_triple(source.attr("shape"), 1), {}};
  for (const py::handle matrix : source.attr("weights")) {
    const auto* starts = view<std::int32_t>(matrix.attr("indptr"), graph.size() + 1);
    const Index count = starts[graph.size()];
    graph.edges.push_back({starts, view<std::int32_t>(matrix.attr("indices"), count),
                           view<double>(matrix.attr("data"), count)});
  }
  return graph;
}

template <class Task>
auto with_layout(py::handle source, const Task& task) {
  return py::hasattr(source, "steps") ? task(to_grid(source)) : task(to_graph(source));
}

}  // namespace complik
