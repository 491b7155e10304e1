#include "bindings/maps.hpp"
#include "drivers/sequences/chains.hpp"
#include "drivers/sequences/hidden_runs.hpp"

namespace complik {

namespace {

template <class Work>
auto with_emission(const std::string& family, const RowMatrix& own, const Work& work) {
  if (family == "categorical") return work(CategoricalEmission{own});
  require(own.cols() == (family == "gaussian" ? 2 : 1), "the family has other parameters");
  return family == "gaussian" ? work(NormalEmission(own)) : work(PoissonEmission(own));
}

py::tuple hidden_runs(const std::string& family, const RowMatrix& own, const Vector& value,
                      const RowMatrix& first, const RowMatrix& second, py::list positions,
                      py::handle given_weights, py::handle given_scores) {
  const auto weights = view_all<double>(given_weights);
  std::vector<const double*> runs;
  for (py::handle each : positions) runs.push_back(view<double>(each, weights.size()));
  require((runs.size() == 2 || runs.size() == 3) &&
              value.size() == std::lround(std::pow(own.rows(), runs.size())) &&
              first.cols() == value.size() && second.size() == first.size() * first.rows(),
          "the paths do not match the runs");
  const Index size = (first.rows() + own.size()) * weights.size();
  double* scores = given_scores.is_none() ? nullptr : mutable_view<double>(given_scores, size);
  const Paths paths{value, first, second};
  return to_python(without_gil([&] {
    return with_emission(family, own, [&](const auto& law) {
      return runs.size() == 2 ? sum_hidden_runs<2>(law, paths, own.rows(), runs, weights, scores)
                              : sum_hidden_runs<3>(law, paths, own.rows(), runs, weights, scores);
    });
  }));
}

/// Each state's density at each value, up to a factor that the states share.
Array<double> emission_densities(const std::string& family, const RowMatrix& own, py::handle y) {
  return with_emission(family, own, [&](const auto& law) {
    const Emitted blank(own.rows(), own.cols(), law.kCurved);
    return map_to_rows(y, own.rows(), [&, seen = blank](const Lanes* in, Lanes* out) mutable {
      law(*in, seen);
      for (Index k = 0; k < own.rows(); ++k) out[k] = seen.density[k];
    });
  });
}

}  // namespace

void bind_sequences(py::module_& module) {
  module.def("hidden_runs", &hidden_runs);
  module.def("emission_densities", &emission_densities);
  module.def("draw_chain", [](const RowMatrix& cumulative, py::handle uniforms) {
    require(cumulative.rows() == cumulative.cols() + 1, "a row is needed for the first state");
    Array<std::int64_t> states(py::len(uniforms));
    draw_chain(cumulative, view_all<double>(uniforms), states.mutable_data());
    return states;
  });
  module.def("smooth_chain",
             [](const RowMatrix& emissions, const Matrix& transitions, const Vector& first) {
               require(emissions.cols() == first.size() && transitions.rows() == first.size(),
                       "the states differ");
               RowMatrix found(emissions.rows(), emissions.cols());
               without_gil([&] { smooth_chain(emissions, transitions, first, found); });
               return found;
             });
}

}  // namespace complik
