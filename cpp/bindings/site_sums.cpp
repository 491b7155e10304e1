#include "bindings/layouts.hpp"
#include "densities/auto_models.hpp"
#include "densities/exponential.hpp"
#include "drivers/sites/site_sum.hpp"

namespace complik {
namespace {

/// Calls `task` with the sum that a `complik._objectives.site_sum.SiteSum` describes.
template <class Model, class Task>
auto with_site_sum(py::handle source, const Vector& theta, const Task& task) {
  return with_layout(source.attr("layout"), [&]<class Layout>(const Layout& layout) {
    const SiteData data{to_column(source.attr("response"), layout.shape),
                        to_columns(source.attr("covariates"), layout.shape),
                        to_optional_column(source.attr("offset"), layout.shape),
                        to_optional_column(source.attr("weights"), layout.shape)};
    require(theta.size() == std::ssize(data.covariates) + layout.directions() + Model::kHasScale,
            "wrong number of parameters");
    return task(SiteSum<Model, Layout>{layout, data, theta});
  });
}

template <class Model>
void bind_site_model(py::module_& module, const char* name) {
  py::class_<Model>(module, name, py::module_local())
      .def_static("evaluate",
                  [](py::handle source, const Vector& theta, int detail, Index stride) {
                    const SiteTotals sums =
                        with_site_sum<Model>(source, theta, [&](const auto& sum) {
                          return without_gil([&] { return sum.evaluate(Detail{detail}, stride); });
                        });
                    return py::make_tuple(to_python(sums), symmetric_from_lower(sums.variability));
                  })
      .def_static("scores",
                  [](py::handle source, const Vector& theta) {
                    return with_site_sum<Model>(source, theta, [&](const auto& sum) {
                      Array<double> scores({theta.size(), volume(sum.layout.shape)});
                      without_gil([&, out = scores.mutable_data()] { sum.scores(out); });
                      return scores;
                    });
                  })
      .def_static("predictors", [](py::handle source, const Vector& theta) {
        return with_site_sum<Model>(source, theta, [](const auto& sum) {
          Array<double> predictors(volume(sum.layout.shape));
          without_gil([&, out = predictors.mutable_data()] { sum.predictors(out); });
          return predictors;
        });
      });
}

}  // namespace

void bind_site_sums(py::module_& module) {
  bind_site_model<AutoNormal>(module, "AutoNormal");
  bind_site_model<TraditionalAutoLogistic>(module, "TraditionalAutoLogistic");
  bind_site_model<SymmetricAutoLogistic>(module, "SymmetricAutoLogistic");
  bind_site_model<CenteredAutoLogistic>(module, "CenteredAutoLogistic");
  bind_site_model<ExponentialTime>(module, "ExponentialTime");
}

}  // namespace complik
