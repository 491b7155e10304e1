#include "bindings/arrays.hpp"
#include "drivers/risk/arrangement.hpp"
#include "drivers/risk/concordance.hpp"
#include "drivers/risk/exact_ties.hpp"
#include "drivers/risk/ordering.hpp"
#include "drivers/risk/ranking.hpp"
#include "drivers/risk/residuals.hpp"

namespace complik {
namespace {

/// Reads a `complik._structure.risk_order.RiskOrder`.
RiskOrder to_order(py::handle source) {
  const auto indices = [&](const char* name) { return view_all<std::int32_t>(source.attr(name)); };
  return {indices("row_starts"), indices("event_starts"), indices("stratum_starts"),
          indices("leaves"),     indices("leavers"),      indices("leaver_starts")};
}

/// Reads a `complik._objectives.risk_sum.RiskSum`.
RiskData to_risk_data(py::handle source) {
  const RiskOrder order = to_order(source.attr("order"));
  const auto width = source.attr("width").cast<Index>();
  return {order,
          width,
          view<double>(source.attr("values"), order.rows() * width + kRowSlack),
          view_if_given(source.attr("weights"), order.rows()),
          view_if_given(source.attr("offset"), order.rows()),
          view_if_given(source.attr("time_weights"), order.times()),
          source.attr("ties").cast<std::string>() == "efron"};
}

template <class... More, class Task>
auto with_risk_data(const Task& task) {
  return [task](py::handle source, const Vector& beta, More... more) {
    const RiskData data = to_risk_data(source);
    require(beta.size() == data.width, "wrong number of parameters");
    return task(data, beta, more...);
  };
}

}  // namespace

void bind_risk_sums(py::module_& module) {
  module.def("tie_tolerance", py::vectorize(tie_tolerance));

  module.def("rank_times", [](py::handle given, bool timefix) {
    const TimeKeys times{view_all<double>(given)};
    Array<std::int64_t> keys(py::len(given));
    Array<std::int32_t> ranks(py::len(given));
    without_gil([&, out = keys.mutable_data()] { times.pack(out); });
    keys.attr("sort")();
    without_gil(
        [&, in = keys.data(), out = ranks.mutable_data()] { times.rank(in, timefix, out); });
    return ranks;
  });

  module.def("order_rows", [](py::handle in_use, py::handle event, py::handle stop,
                              py::handle start, py::handle strata) {
    const auto indices = [&](py::handle array) {
      return array.is_none() ? Indices()
                             : Indices(view<std::int32_t>(array, py::len(event)), py::len(event));
    };
    const RankedRows data{view_all<bool>(in_use), view_all<bool>(event), indices(stop),
                          indices(start), indices(strata)};
    require(data.in_use.size() == data.event.size() && !data.stop.empty(), "wrong number of rows");
    const OrderedRows found = without_gil([&] { return order_rows(data); });
    py::list arrays;
    for (const IndexList* list :
         {&found.rows, &found.row_starts, &found.event_starts, &found.stratum_starts, &found.leaves,
          &found.leavers, &found.leaver_starts}) {
      arrays.append(Array<std::int32_t>(std::ssize(*list), list->data()));
    }
    return arrays;
  });

  module.def("arrange_rows", [](py::handle sources, py::handle positions, py::handle source) {
    const RiskOrder order = to_order(source);
    const Indices places = view_all<std::int32_t>(positions);
    const std::vector<Column> columns = to_columns(sources, {1, 1, std::ssize(places)});
    const Index width = std::ssize(columns);
    Array<double> values(order.rows() * width + kRowSlack);
    const RowMatrix means = without_gil([&, out = values.mutable_data()]() -> RowMatrix {
      std::fill_n(out + order.rows() * width, kRowSlack, 0.0);
      scatter_rows(columns, places, out);
      if (order.strata() > 1) return centre_strata(order, width, out);
      return RowMatrix::Zero(order.strata(), width);
    });
    return py::make_tuple(values, means);
  });

  for (const bool differentiate : {false, true}) {
    module.def(differentiate ? "partial_likelihood" : "partial_likelihood_value",
               with_risk_data([=](const RiskData& data, const Vector& beta) {
                 return to_python(
                     without_gil([&] { return partial_likelihood(data, beta, differentiate); }));
               }));
  }

  module.def("exact_likelihood", with_risk_data([](const RiskData& data, const Vector& beta) {
               Array<double> scores({data.order.strata(), data.width});
               const Derivatives total = without_gil(
                   [&, out = scores.mutable_data()] { return exact_likelihood(data, beta, out); });
               return py::make_tuple(to_python(total), scores);
             }));

  module.def("summarize_times", with_risk_data([](const RiskData& data, const Vector& beta) {
               Array<double> table({data.order.times(), 3 + 2 * data.width});
               without_gil([&, out = table.mutable_data()] { summarize_times(data, beta, out); });
               return table;
             }));

  module.def("find_residuals",
             with_risk_data<bool>([](const RiskData& data, const Vector& beta, bool scores) {
               const Index p = scores ? data.width : 0;
               Array<double> table({data.order.rows(), 1 + p});
               without_gil([&, out = table.mutable_data()] { find_residuals(data, beta, p, out); });
               return table;
             }));

  module.def("count_concordant", [](py::handle source, py::handle given) {
    const RiskData data = to_risk_data(source);
    const Indices ranks{view<std::int32_t>(given, data.order.rows()), py::len(given)};
    return without_gil([&] { return count_concordant(data, ranks); });
  });
}

}  // namespace complik
