#include "bindings/arrays.hpp"
#include "drivers/networks/delays.hpp"
#include "drivers/networks/traffic.hpp"

namespace complik {
namespace {

LinkCounts to_counts(py::handle table, py::handle factors) {
  return {to_matrix(table), view<double>(factors, py::len(table))};
}

DelayModel to_delay_model(py::handle routing, py::handle laws, py::handle cells,
                          py::handle starts) {
  const Index count = py::len(cells), receivers = py::len(routing);
  const DelayModel model{to_matrix(routing),
                         to_matrix(laws),
                         {view<double>(cells, 3 * count), count, 3},
                         view_all<std::int64_t>(starts)};
  require(model.routing.cols() == model.laws.rows() && model.parameters() > 0 &&
              std::ssize(model.starts) == receivers * (receivers - 1) / 2 + 1 &&
              model.starts.back() == count,
          "the cells do not match the routing");
  return model;
}

}  // namespace

void bind_networks(py::module_& module) {
  module.def("sum_link_products", [](py::handle table, py::handle factors, const Vector& centres) {
    const LinkCounts counts = to_counts(table, factors);
    require(centres.size() == counts.links(), "each link needs a centre");
    return without_gil([&] { return sum_link_products(counts, centres); });
  });
  module.def("traffic_scores", [](py::handle table, py::handle factors, double unit,
                                  const Vector& law, const SparseRows& moves) {
    const LinkCounts counts = to_counts(table, factors);
    require(law.size() == 2 * counts.links() + counts.pairs() && moves.rows() == law.size(),
            "the law does not match the links");
    Array<double> scores({moves.cols(), counts.times()});
    without_gil([&, out = scores.mutable_data()] {
      write_traffic_scores(counts, unit, law, moves, {out, counts.times(), moves.cols()});
    });
    return scores;
  });
  module.def("tally_delays", [](py::handle table, py::handle factors) {
    const Probes probes(to_matrix(table));
    const double* weights = view<double>(factors, probes.count());
    return without_gil([&] { return tally_delays(probes, weights); });
  });
  module.def("sum_delays",
             [](py::handle routing, py::handle laws, py::handle cells, py::handle starts) {
               const DelayModel model = to_delay_model(routing, laws, cells, starts);
               return to_python(without_gil([&] { return sum_delays(model); }));
             });
  module.def("add_delay_scores", [](py::handle routing, py::handle laws, py::handle cells,
                                    py::handle starts, py::handle table, py::handle scores) {
    const DelayModel model = to_delay_model(routing, laws, cells, starts);
    const Probes probes(to_matrix(table));
    require(probes.receivers() == model.routing.rows(), "the probes do not match the routing");
    double* out = mutable_view<double>(scores, probes.count() * model.parameters());
    without_gil(
        [&] { add_delay_scores(model, probes, {out, probes.count(), model.parameters()}); });
  });
}

}  // namespace complik
