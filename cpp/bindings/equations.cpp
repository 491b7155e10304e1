#include <map>

#include "bindings/maps.hpp"
#include "drivers/equations/extended_scores.hpp"
#include "drivers/equations/quasi_loop.hpp"
#include "drivers/equations/tilting.hpp"
#include "drivers/equations/working_correlation.hpp"

namespace complik {
namespace {

const std::map<std::string, quasi::Link> kLinks = {
    {"identity", quasi::identity_link}, {"log", quasi::log_link},
    {"logit", quasi::logit_link},       {"probit", quasi::probit_link},
    {"cloglog", quasi::cloglog_link},   {"inverse", quasi::inverse_link},
    {"sqrt", quasi::sqrt_link}};

const std::map<std::string, quasi::Variance> kVariances = {{"constant", quasi::constant_variance},
                                                           {"mu", quasi::linear_variance},
                                                           {"mu(1-mu)", quasi::binomial_variance},
                                                           {"mu^2", quasi::squared_variance},
                                                           {"mu^3", quasi::cubed_variance}};

/// Reads a `complik._objectives.quasi_sum.QuasiRows`.
QuasiRows to_quasi_rows(py::handle source) {
  const Index count = source.attr("size").cast<Index>();
  const Triple shape{1, 1, count};
  const auto named = [&](const char* part) {
    return source.attr("law").attr(part).cast<std::string>();
  };
  return {count,
          to_columns(source.attr("design"), shape),
          to_column(source.attr("response"), shape),
          to_column(source.attr("offset"), shape),
          to_column(source.attr("weights"), shape),
          kLinks.at(named("link")),
          kVariances.at(named("variance"))};
}

/// Reads a `complik._objectives.extended_scores.ExtendedScores`.
ExtendedScores to_extended_scores(py::handle source, py::handle rows) {
  const auto x = to_matrix(source.attr("x"));
  const auto bases = view_all<std::int64_t>(source.attr("bases"));
  return {x,
          x.cols(),
          view_all<std::int64_t>(source.attr("starts")),
          {reinterpret_cast<const Basis*>(bases.data()), bases.size()},
          to_matrix(source.attr("matrix")),
          view_all<std::int64_t>(source.attr("occasions")).data(),
          {view<double>(rows, 6 * x.rows()), 6, x.rows()}};
}

}  // namespace

void bind_equations(py::module_& module) {
  module.def("link_values", [](const std::string& name, py::handle eta) {
    return map_to_rows(eta, 2, [link = kLinks.at(name)](const Lanes* in, Lanes* out) {
      const quasi::Mean mean = link(*in);
      out[0] = mean.value, out[1] = mean.slope;
    });
  });
  module.def("variance_values", [](const std::string& name, py::handle means) {
    return map_to_rows(means, 1, [variance = kVariances.at(name)](const Lanes* in, Lanes* out) {
      *out = variance(*in, {*in, 1.0 - *in, 1.0}).variance;
    });
  });
  module.def("sum_quasi", [](py::handle source, const Vector& beta, Index stride, py::handle out) {
    const QuasiRows rows = to_quasi_rows(source);
    require(beta.size() == std::ssize(rows.design), "wrong number of parameters");
    double* standardized = out.is_none() ? nullptr : mutable_view<double>(out, 2 * rows.count);
    return to_python(without_gil([&] { return sum_quasi(rows, beta, stride, standardized); }));
  });
  module.def("whiten", [](py::handle design, py::handle standardized, py::handle cluster_starts,
                          py::handle source) {
    const auto starts = view_all<std::int64_t>(cluster_starts);
    const Index count = starts.back();
    const std::vector<Column> columns = to_columns(design, {1, 1, count});
    const double* slopes = view<double>(standardized, 2 * count);
    Whitening whitening{source.attr("exchangeable").cast<double>(),
                        view_if_given(source.attr("carried"), count)};
    if (!source.attr("roots").is_none()) {
      whitening.root_of = view<std::int64_t>(source.attr("root_of"), std::ssize(starts) - 1);
      whitening.roots = view_all<double>(source.attr("roots")).data();
    }
    Array<double> whitened({std::ssize(columns) + 1, count});
    without_gil([&, out = whitened.mutable_data()] {
      whiten(columns, slopes, slopes + count, starts, whitening, out);
    });
    return whitened;
  });
  module.def("extended_scores", [](py::handle source, py::handle rows) {
    const ExtendedScores data = to_extended_scores(source, rows);
    Array<double> results({data.clusters(), data.equations(), data.width + 1});
    without_gil([&, out = results.mutable_data()] { write_extended_scores(data, out); });
    return results;
  });
  module.def("bend_extended_scores",
             [](py::handle source, py::handle rows, py::handle tilt, py::handle weights) {
               const ExtendedScores data = to_extended_scores(source, rows);
               const double *lean = view<double>(tilt, data.equations()),
                            *own = view<double>(weights, data.clusters());
               return without_gil([&] { return bend_extended_scores(data, lean, own); });
             });
  module.def("sum_lagged",
             [](py::handle values, py::handle weights, py::handle gaps, const RowMatrix& powers) {
               const Index count = py::len(values);
               return sum_lagged(view_all<double>(values), view<double>(weights, count),
                                 view<std::int64_t>(gaps, count), powers);
             });
  module.def("sum_tilted",
             [](py::handle moments, py::handle weights, double total, const Vector& lambda) {
               const auto own = view_all<double>(weights);
               const double* values = view<double>(moments, std::ssize(own) * lambda.size());
               return to_python(without_gil(
                   [&] { return sum_tilted(values, own.data(), std::ssize(own), total, lambda); }));
             });
}

}  // namespace complik
