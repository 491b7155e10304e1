#include "drivers/sequences/linkage.hpp"
#include "bindings/arrays.hpp"
#include "drivers/sequences/genealogy.hpp"
#include "drivers/sequences/two_locus.hpp"

namespace complik {
namespace {

Array<std::int64_t> tally(py::handle bits, const Eigen::MatrixX<std::int64_t>& adds,
                          py::handle given_first, py::handle given_second) {
  const auto first = view_all<std::int32_t>(given_first);
  const auto* second = view<std::int32_t>(given_second, first.size());
  const auto* words = view<std::uint64_t>(bits, py::len(bits) * adds.rows() * 2);
  Array<std::int64_t> keys(first.size());
  without_gil(
      [&, out = keys.mutable_data()] { tally_site_pairs(words, adds, first, second, out); });
  return keys;
}

py::tuple sum_site_pairs(double theta, py::handle given_series, py::handle given_kinds,
                         py::handle given_distances, py::handle given_weights, double rho,
                         py::handle given_slopes) {
  const auto kinds = view_all<std::int64_t>(given_kinds);
  const Index count = kinds.size();
  const auto* series = view<double>(given_series, py::len(given_series) * kLinkageWidth);
  const auto *distances = view<double>(given_distances, count),
             *weights = view_if_given(given_weights, count);
  double* slopes = given_slopes.is_none() ? nullptr : mutable_view<double>(given_slopes, count);
  return to_python(without_gil(
      [&] { return sum_linkage({theta}, series, kinds, distances, weights, rho, slopes); }));
}

RowMatrix count_two_loci(Index size, const Vector& rates, double theta, Index replicates) {
  require(2 <= size && size <= TwoLoci::kMost, "too many haplotypes");
  RowMatrix counts = RowMatrix::Zero(rates.size(), (size + 1) * (size + 1) * (size + 1));
  without_gil([&] {
    for_each_item(Chunks{rates.size()}, [&](Index i, Index) {
      TwoLoci loci(size, rates[i], theta, i);
      for (Index replicate = 0; replicate < replicates; ++replicate) {
        if (replicate % 256 == 0) check_interrupt();
        loci.add_replicate(&counts(i, 0));
      }
    });
  });
  return counts;
}

}  // namespace

void bind_linkage(py::module_& module) {
  module.attr("LINKAGE_TERMS") = LinkageCurve::kTerms;
  module.attr("LINKAGE_KNEE") = LinkageCurve::kKnee;
  module.def("break_terms", py::vectorize([](double rate, double theta) {
               return array(LinkageCurve{theta}.break_term(variable<0>(rate)).value)[0];
             }));
  module.def("tally_site_pairs", &tally);
  module.def("sum_linkage", &sum_site_pairs);
  module.def("count_two_loci", &count_two_loci);
  module.def("draw_haplotypes", [](Index size, py::handle given_gaps, std::uint64_t key) {
    require(size >= 2, "too few haplotypes");
    const auto gaps = view_all<double>(given_gaps);
    Array<std::uint8_t> alleles({std::ssize(gaps), size});
    without_gil([&, out = alleles.mutable_data()] { draw_haplotypes(size, gaps, {key}, out); });
    return alleles;
  });
}

}  // namespace complik
