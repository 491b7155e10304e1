#include <numeric>

#include "bindings/pair_kernels.hpp"
#include "drivers/space/field_draws.hpp"
#include "drivers/space/neighbors.hpp"

namespace complik {
namespace {

/// Reads a `complik._structure.sites.Points`.
Points to_points(py::handle source) {
  const auto starts = view_all<std::int64_t>(source.attr("starts"));
  const py::object coordinates = source.attr("coordinates");
  const Index axes = coordinates.attr("shape").cast<std::pair<Index, Index>>().second;
  require(axes <= 3 && starts.back() < (1 << 28), "too many axes or points");
  return {view<double>(coordinates, starts.back() * axes), axes, starts};
}

/// Returns the count, and the pairs unless there are more than `most`. The count is then rough.
py::tuple close_pairs(py::handle source, py::handle reach, double most) {
  const Points points = to_points(source);
  const ClosePairs pairs(points, view<double>(reach, points.size()));
  LongVector<std::int64_t> counts(points.size() + 1);
  const double count = without_gil([&] { return pairs.count_unless_above(most, counts.data()); });
  if (count > most) return py::make_tuple(count, py::none(), py::none());
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), std::int64_t{0});
  Array<std::int32_t> first(counts.back()), second(counts.back());
  without_gil([&, a = first.mutable_data(), b = second.mutable_data()] {
    pairs.list(counts.data(), a, b);
  });
  return py::make_tuple(count, first, second);
}

void draw_fields(py::handle order, py::handle neighbors, py::handle weights, py::handle variances,
                 double scale, std::uint64_t key, py::array out) {
  const auto sequence = view_all<std::int64_t>(order);
  const Index sites = std::ssize(sequence), groups = out.shape(0), width = out.shape(2);
  const Index count = neighbors.attr("shape").cast<std::pair<Index, Index>>().second;
  const Conditionals<const double> factor{count, view<std::int32_t>(neighbors, sites * count),
                                          view<double>(weights, sites * count),
                                          view<double>(variances, sites)};
  require(width == 1 || width == kDrawGroup, "draws come singly or in groups");
  double* values = mutable_view<double>(out, groups * sites * width);
  without_gil([&] {
    for_each_item(Chunks{groups}, [&](Index g, Index) {
      const auto draw = width == 1 ? draw_in_order<1> : draw_in_order<kDrawGroup>;
      draw(factor, sequence, scale, RandomStream{key}.substream(g), values + g * sites * width);
    });
  });
}

}  // namespace

void bind_space(py::module_& module) {
  module.def("order_in_space", [](py::handle source, py::handle keys) {
    const Points points = to_points(source);
    Array<std::int64_t> order(points.size());
    without_gil([&, in = view<double>(keys, points.size()), out = order.mutable_data()] {
      order_in_space(points, in, out);
    });
    return order;
  });
  module.def("find_radii", [](py::handle source, Index k) {
    const Points points = to_points(source);
    Array<double> radii(points.size());
    without_gil([&, out = radii.mutable_data()] { find_radii(points, k, out); });
    return radii;
  });
  module.def("close_pairs", close_pairs);
  module.def("find_neighbors", [](py::handle source, py::handle marks, py::handle asked,
                                  py::handle asked_marks, Index count) {
    const Points points = to_points(source), queries = to_points(asked);
    require(points.units() == queries.units(), "the units differ");
    const double* own = view_if_given(marks, points.size());
    const double* theirs = view_if_given(asked_marks, queries.size());
    Array<std::int32_t> neighbors({queries.size(), count});
    without_gil([&, out = neighbors.mutable_data()] {
      find_neighbors(points, own, queries, theirs, count, out);
    });
    return neighbors;
  });
  module.def("condition", [](py::handle source, py::handle noise, py::handle asked,
                             Array<std::int32_t> neighbors, const std::string& name, double shape,
                             py::handle table, double sphere) {
    const Points points = to_points(source), targets = to_points(asked);
    const Index count = neighbors.shape(1);
    const Curve curve = to_curve(name, shape, table);
    Array<double> weights({targets.size(), count}), variances(targets.size());
    const Conditionals<double> out{count, view<std::int32_t>(neighbors, targets.size() * count),
                                   weights.mutable_data(), variances.mutable_data()};
    without_gil([&, extra = view<double>(noise, points.size())] {
      condition(points, extra, targets, curve, sphere, out);
    });
    return py::make_tuple(weights, variances);
  });
  module.def("draw_fields", draw_fields);
  module.def("add_noise", [](py::array out, double scale, std::uint64_t key) {
    without_gil([&, size = out.size(), values = mutable_view<double>(out, out.size())] {
      for_each_span(size, [&](Span span) { add_noise({key}, scale, span, values); });
    });
  });
}

}  // namespace complik
