#include "drivers/sites/neighborhoods.hpp"

#include "bindings/layouts.hpp"
#include "drivers/sites/gibbs.hpp"
#include "drivers/sites/tally.hpp"

namespace complik {
namespace {

template <class Task>
void with_chain(py::handle source, const Vector& dependence, py::handle field, py::handle state,
                const Task& task) {
  with_layout(source, [&]<class Layout>(const Layout& layout) {
    require(dependence.size() == layout.directions(), "wrong number of parameters");
    const Index sites = volume(layout.shape);
    const BinaryChain<Layout> chain{layout, dependence, view<double>(field, sites),
                                    mutable_view<Bounds>(state, sites)};
    without_gil([&] { task(chain); });
  });
}

}  // namespace

void bind_neighborhoods(py::module_& module) {
  module.def("take_census", [](py::handle source, py::handle response) {
    const Census census = with_layout(source, [&](const auto& layout) {
      const Column column = to_column(response, layout.shape);
      return without_gil([&] { return take_census(layout, column); });
    });
    return std::pair{static_cast<Index>(census.sites), static_cast<Index>(census.islands)};
  });

  module.def("couple", [](py::handle source, const Vector& dependence, py::handle values) {
    return with_layout(source, [&](const auto& layout) {
      require(dependence.size() == layout.directions(), "wrong number of parameters");
      const Column column = to_column(values, layout.shape);
      Array<double> sums(volume(layout.shape));
      without_gil([&, out = sums.mutable_data()] { couple(layout, dependence, column, out); });
      return sums;
    });
  });

  module.def("tally_patterns", [](py::handle source, py::handle response) {
    const Grid grid = to_grid(source);
    const Column column = to_column(response, grid.shape);
    return without_gil([&] { return tally_patterns(grid, column); });
  });

  module.def("gibbs_sweeps", [](py::handle source, const Vector& dependence, py::handle field,
                                py::handle state, std::uint64_t key, Index first, Index count,
                                py::handle chances) {
    double* out = chances.is_none() ? nullptr : mutable_view<double>(chances, py::len(field));
    with_chain(source, dependence, field, state, [&](const auto& chain) {
      for (Index i = first; i < first + count; ++i)
        chain.sweep(RandomStream{key}.substream(i), out);
    });
  });

  module.def("flip_clusters", [](py::handle source, const Vector& dependence, py::handle field,
                                 py::handle state, std::uint64_t key) {
    with_chain(source, dependence, field, state,
               [&](const auto& chain) { chain.flip_clusters(RandomStream{key}); });
  });
}

}  // namespace complik
