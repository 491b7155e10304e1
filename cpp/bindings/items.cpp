#include "drivers/items.hpp"

#include "bindings/maps.hpp"
#include "densities/factor_scores.hpp"

namespace complik {
namespace {

Answers to_answers(py::handle levels, Index none, py::handle pairs, py::handle margins) {
  const auto [rows, items] = levels.attr("shape").cast<std::pair<Index, Index>>();
  const Answers answers{{view<std::int64_t>(levels, rows * items), rows, items},
                        none,
                        view<double>(pairs, rows),
                        view<double>(margins, rows)};
  require(rows * items > 0 && answers.levels.minCoeff() >= 0 && answers.levels.maxCoeff() <= none,
          "an answer is no level");
  return answers;
}

}  // namespace

void bind_items(py::module_& module) {
  module.def("tabulate_answers",
             [](py::handle levels, Index none, py::handle pairs, py::handle margins) {
               const Answers answers = to_answers(levels, none, pairs, margins);
               return without_gil([&] { return tabulate_answers(answers); });
             });
  module.def("add_answer_scores", [](py::handle levels, Index none, py::handle pairs,
                                     py::handle margins, py::handle by_cell, py::handle limits,
                                     const SparseRows& jacobian, py::handle scores) {
    const Answers answers = to_answers(levels, none, pairs, margins);
    const Index cells = (none + 1) * (none + 1), items = answers.items();
    require(jacobian.rows() == items * (items - 1) / 2, "each pair needs a correlation");
    const CellSlopes slopes{{view<double>(by_cell, 5 * cells), cells, 5},
                            view<std::int64_t>(limits, 2 * (none + 1)),
                            none - items,
                            jacobian};
    const Index parameters = slopes.cuts + jacobian.cols();
    double* out = mutable_view<double>(scores, answers.rows() * parameters);
    without_gil([&] { add_answer_scores(answers, slopes, {out, answers.rows(), parameters}); });
  });
  module.def("factor_scores", [](py::handle levels, Index count, const std::vector<Vector>& cuts,
                                 const Matrix& slopes, const Matrix& prior) {
    require(std::ssize(cuts) == slopes.rows() && prior.rows() == slopes.cols() &&
                prior.cols() == slopes.cols(),
            "the slopes do not match the items and factors");
    return map_to_rows(levels, count, slopes.rows(), slopes.cols(),
                       FactorScores(cuts, slopes, prior));
  });
}

}  // namespace complik
