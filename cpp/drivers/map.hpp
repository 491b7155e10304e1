// Functions of lanes, applied to whole columns. `function(in, out)` reads and writes rows of lanes.
#pragma once

#include "drivers/column.hpp"
#include "math/products.hpp"

namespace complik {

/// Maps the rows of `in`, which are a whole number of lanes, to those of `out`.
template <class Function>
void map_lanes(Function&& function, const Columns& in, Eigen::Ref<Matrix> out,
               std::vector<Lanes>& scratch) {
  scratch.resize(in.cols() + out.cols());
  Lanes *given = scratch.data(), *found = given + in.cols();
  for_each_lanes({0, in.rows()}, [&](Index i) {
    for (Index j = 0; j < in.cols(); ++j) given[j] = Lanes::load(in.col(j).data() + i);
    function(given, found);
    for (Index j = 0; j < out.cols(); ++j) found[j].store(&out(i, j));
  });
}

/// Maps columns in parallel. Each thread has its own copy of `function`. NaN in gives NaN out.
template <class Function>
void map_columns(const Function& function, const std::vector<Column>& columns,
                 Eigen::Map<Matrix> results) {
  const Index inputs = std::ssize(columns), outputs = results.cols();
  const auto guarded = [function = function, inputs, outputs](const Lanes* in, Lanes* out) mutable {
    Mask known = is_number(0.0);
    for (Index j = 0; j < inputs; ++j) known = known & is_number(in[j]);
    function(in, out);
    for (Index j = 0; j < outputs; ++j) out[j] = select(known, out[j], kNaN);
  };
  for_each_span(results.rows(),
                [&, own = guarded, in = Matrix::Zero(kBlock, inputs).eval(),
                 out = Matrix(kBlock, outputs), scratch = std::vector<Lanes>()](Span span) mutable {
                  for_each_part(span, kBlock, [&](Span block) {
                    for (Index j = 0; j < inputs; ++j) {
                      columns[j].read({0, 0, block.begin}, block.size(), kNaN, &in(0, j));
                    }
                    map_lanes(own, in.topRows(padded(block.size())), out, scratch);
                    results.middleRows(block.begin, block.size()) = out.topRows(block.size());
                  });
                });
}

}  // namespace complik
