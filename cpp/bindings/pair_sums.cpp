#include "bindings/pair_kernels.hpp"
#include "drivers/pairs/draw_scores.hpp"
#include "drivers/pairs/pair_loop.hpp"

namespace complik {
namespace {

/// Reads a `complik._objectives.link.Link`.
Link to_link(py::handle source, const double* parameters, py::handle table) {
  const Index count = py::len(source.attr("terms")), shape = source.attr("shape").cast<Index>();
  const auto* terms = view<std::int64_t>(source.attr("terms"), count * sizeof(Term) / 8);
  return {
      {reinterpret_cast<const Term*>(terms), static_cast<std::size_t>(count)},
      to_matrix(source.attr("attributes")),
      to_matrix(source.attr("stored")),
      to_curve(source.attr("curve").cast<std::string>(), shape < 0 ? 0 : parameters[shape], table),
      shape,
      source.attr("amplitude").cast<Index>(),
      source.attr("sphere").cast<double>()};
}

/// Reads a `complik._structure.pairs.PairList` or `Groups`. None stands for single sites.
std::unique_ptr<Pairing> to_pairing(py::handle source, Index sites) {
  if (source.is_none()) return std::make_unique<SingleSites>(sites);
  if (py::hasattr(source, "first")) {
    const auto first = view_all<std::int32_t>(source.attr("first"));
    return std::make_unique<ListedPairs>(first,
                                         view<std::int32_t>(source.attr("second"), first.size()));
  }
  std::vector<const std::int64_t*> excluded;
  for (const py::handle labels : source.attr("excluded")) {
    excluded.push_back(view<std::int64_t>(labels, sites));
  }
  const py::object members = source.attr("members");
  return std::make_unique<AllPairs>(
      view_all<std::int64_t>(source.attr("starts")),
      members.is_none() ? nullptr : view<std::int64_t>(members, sites), excluded);
}

/// Reads a `complik._objectives.pair_sum.Margins`, or None.
Margins to_margins(py::handle source, Index sites, Index coefficients) {
  if (source.is_none()) return {};
  const auto* kernel = source.attr("kernel").cast<py::capsule>().get_pointer<MarginKernel>();
  const auto* starts = view<std::int64_t>(source.attr("starts"), kernel->predictors + 1);
  require(starts[kernel->predictors] == coefficients, "the design does not suit the margins");
  return {kernel,
          view<double>(source.attr("data"), sites * kernel->data),
          {starts, static_cast<std::size_t>(kernel->predictors + 1)}};
}

/// Reads a `complik._objectives.pair_sum.PairSum`, and one of its parts.
PairData to_pair_data(const py::capsule& density, py::handle source, py::handle part,
                      const Vector& theta, py::handle table) {
  const auto& kernel = *density.get_pointer<PairKernel>();
  const auto [sites, per_site, p] =
      source.attr("design").attr("shape").cast<std::tuple<Index, Index, Index>>();
  const py::object link = part.attr("link"), pairs = part.attr("pairs");
  const Margins margins = to_margins(source.attr("marginal"), sites, p);
  require((margins.kernel ? margins.kernel->variables : per_site) == kernel.signature.per_site,
          "the design does not suit the density");
  require(theta.size() == p + link.attr("size").cast<Index>(), "wrong number of parameters");
  const py::object weights = py::getattr(pairs, "weights", py::none());
  return {kernel,
          to_link(link, theta.data() + p, table),
          to_table(table),
          sites,
          p,
          view<double>(source.attr("data"), sites * kernel.signature.data),
          view<double>(source.attr("design"), sites * per_site * p),
          view<double>(source.attr("offset"),
                       sites * (margins.kernel ? margins.kernel->predictors : per_site)),
          view<std::int64_t>(source.attr("units"), sites),
          view<double>(part.attr("weights"), sites),
          weights.is_none() ? nullptr : view<double>(weights, py::len(pairs.attr("first"))),
          pairs.is_none(),
          margins};
}

}  // namespace

void bind_pair_sums(py::module_& module) {
  module.def("sum_pairs", [](py::capsule density, py::handle source, py::handle part,
                             const Vector& theta, py::handle table, int wanted, Index stride) {
    const PairData data = to_pair_data(density, source, part, theta, table);
    const auto pairing = to_pairing(part.attr("pairs"), data.sites);
    const PairTotals total =
        without_gil([&] { return sum_pairs(*pairing, data, theta, Wanted{wanted}, stride); });
    return py::make_tuple(to_python(total), Array<Index>(std::ssize(total.keys), total.keys.data()),
                          Array<double>(std::ssize(total.records), total.records.data()));
  });
  module.def("sum_draw_scores",
             [](py::capsule density, py::handle source, py::handle part, const Vector& theta,
                py::handle table, py::handle values, int responses) {
               const PairData data = to_pair_data(density, source, part, theta, table);
               const auto pairing = to_pairing(part.attr("pairs"), data.sites);
               const Index groups = py::len(values);
               const Draws<const double> draws{
                   view<double>(values, groups * data.sites * kDrawGroup), groups, data.sites};
               return without_gil([&] {
                 return sum_draw_scores(*pairing, data, theta, draws, Responses{responses});
               });
             });
}

}  // namespace complik
