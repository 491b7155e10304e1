// The risk-set loop: running sums of r = w exp(η) and of r x, back through time, in parallel.
#pragma once

#include <numeric>

#include "drivers/risk/range_sums.hpp"

namespace complik {

/// Sums over a set of rows.
struct RiskSum {
  double risk = 0;
  double gross = 0;  // Everything that was ever added to `risk`, which bounds its rounding error.
  Vector moment;     // Of the padded width.

  explicit RiskSum(Index width) : moment(Vector::Zero(padded_width(width))) {}

  void clear() {
    risk = gross = 0;
    moment.setZero();
  }

  RiskSum& operator+=(const RiskSum& other) {
    risk += other.risk;
    gross += other.gross;
    moment += other.moment;
    return *this;
  }
};

/// What a sweep knows at one time. `tied` sums its events, and is kept only if there are several.
struct RiskSet {
  Index time, stratum_end;
  const RiskSum& all;
  const RiskSum& tied;
};

class RiskSets {
 public:
  /// Without `moments`, only the sums of r are ever asked for.
  RiskSets(const RiskData& data, const Vector& beta, bool moments)
      : data_(data), order_(data.order), risks_(padded(order_.rows()), 1), moments_(moments) {
    const Index count = Chunks{order_.rows(), 2 * kSpanRows}.size();
    for (Index chunk = 0; chunk <= count; ++chunk) {
      const Index row = chunk * order_.rows() / count;
      chunk_starts_.push_back(std::ranges::lower_bound(order_.row_starts, row) -
                              order_.row_starts.begin());
    }
    // A shift of η is needed only if exp would overflow, which is seldom, so none is tried first.
    if (const double highest = find_risks(beta); highest > kHighestEta) {
      shift_ = highest - kHighestEta;
      find_risks(beta);
    }
    carry_across_chunks();
    if (order_.has_leavers()) repair();
  }

  double risk(Index row) const { return risks_[0][row]; }
  /// What was taken from every η.
  double shift() const { return shift_; }
  Chunks chunks() const { return {std::ssize(chunk_starts_) - 1}; }
  Span times_of(Index chunk) const { return {chunk_starts_[chunk], chunk_starts_[chunk + 1]}; }

  /// Calls `visit(RiskSet)` at each of a chunk's times.
  template <bool kMoments, class Visit>
  COMPLIK_FLATTEN void sweep(Index chunk, const Visit& visit) const {
    const Span times = times_of(chunk);
    RiskSum all = carried_[chunk], tied(data_.width);
    for (Index time = times.begin, stratum = order_.stratum_of(time); time < times.end; ++time) {
      if (time == order_.stratum_starts[stratum + 1]) ++stratum;
      if (time == order_.stratum_starts[stratum]) all.clear();
      remove<kMoments>(order_.leaving({time, time + 1}), all);
      const Span joining = order_.joining(time), events = order_.events(time);
      if (events.size() > 1) {
        add<kMoments>({joining.begin, events.begin}, all);
        tied.clear();
        add<kMoments>(events, tied);
        all += tied;
      } else {
        add<kMoments>(joining, all);
      }
      const bool repaired = !repairs_.empty() && spoiled_[time + 1] > spoiled_[time];
      visit(RiskSet{time, order_.stratum_starts[stratum + 1],
                    repaired ? repairs_[repairs_.size() / 2 + spoiled_[time]] : all, tied});
    }
  }

 private:
  static constexpr double kHighestEta = 600;

  template <bool kMoments>
  void add(Span rows, RiskSum& sum) const {
    double total = 0;
    for (Index row = rows.begin; row < rows.end; ++row) {
      total += risk(row);
      if (kMoments) add_row(risk(row), data_.x(row), data_.width, sum.moment.data());
    }
    sum.risk += total;
    sum.gross += total;
  }

  template <bool kMoments>
  void remove(Indices rows, RiskSum& sum) const {
    for (const std::int32_t& row : rows) {
      const Index soon = *std::min(&row + 12, &order_.leavers.back());
      packet::prefetch(risks_[0] + soon);
      for (Index j = 0; kMoments && j < data_.width + 7; j += 8)
        packet::prefetch(data_.x(soon) + j);
      sum.risk -= risk(row);
      if (kMoments) add_row(-risk(row), data_.x(row), data_.width, sum.moment.data());
    }
  }

  /// The times of a chunk that share a stratum with its last.
  Span last_stratum_of(Index chunk) const {
    const Span times = times_of(chunk);
    if (times.size() == 0) return times;
    return {std::max<Index>(times.begin, order_.stratum_starts[order_.stratum_of(times.end - 1)]),
            times.end};
  }

  /// Finds every r and what each chunk adds to the next one's risk set, and returns the highest η.
  double find_risks(const Vector& beta) {
    carried_.assign(chunks().count + 1, RiskSum(data_.width));
    std::vector<double> highest(chunks().count, -kInfinity);
    for_each_item(chunks(), [&](Index chunk, Index) {
      const Index passed_on = order_.rows_of(last_stratum_of(chunk)).begin;
      RiskSum sum(data_.width);
      Eigen::Matrix<double, kBlock, 1> values = decltype(values)::Zero();
      for_each_part(order_.rows_of(times_of(chunk)), kBlock, [&](Span rows) {
        auto eta = values.head(rows.size());
        eta.noalias() = data_.x(rows) * beta;
        if (data_.offset) eta += Eigen::Map<const Vector>(data_.offset + rows.begin, rows.size());
        highest[chunk] = std::max(highest[chunk], eta.maxCoeff());
        for_each_lanes({0, rows.size()}, [&](Index i) {
          exp(min(Lanes::load(&values[i]) - shift_, kHighestEta + 1)).store(&values[i]);
        });
        if (data_.weights)
          eta.array() *= Eigen::Map<const Eigen::ArrayXd>(data_.weights + rows.begin, rows.size());
        std::copy_n(values.data(), rows.size(), risks_[0] + rows.begin);
        const Span passed{std::clamp(passed_on, rows.begin, rows.end), rows.end};
        sum.risk += eta.tail(passed.size()).sum();
        if (!moments_) return;
        add_rows(data_.x(passed.begin), eta.tail(passed.size()).data(), passed.size(), data_.width,
                 sum.moment.data());
      });
      sum.gross = sum.risk;
      carried_[chunk + 1] = sum;
    });
    return std::ranges::max(highest);
  }

  void carry_across_chunks() {
    if (order_.has_leavers()) {
      for_each_item(chunks(), [&](Index chunk, Index) {
        RiskSum sum = carried_[chunk + 1];
        const Indices rows = order_.leaving(last_stratum_of(chunk));
        moments_ ? remove<true>(rows, sum) : remove<false>(rows, sum);
        carried_[chunk + 1] = sum;
      });
    }
    for (Index chunk = 0; chunk < chunks().count; ++chunk) {
      const Span last = last_stratum_of(chunk);
      const bool continues =
          last.size() == 0 || last.begin > order_.stratum_starts[order_.stratum_of(last.begin)];
      if (continues) carried_[chunk + 1] += carried_[chunk];
    }
  }

  /// Where rows that have left dwarf those that remain, subtraction has cost the sums their digits.
  /// For just those times, sum again without subtracting: each row adds to a few nodes of a tree.
  void repair() {
    spoiled_.assign(order_.times() + 1, 0);
    for_each_item(chunks(), [&](Index chunk, Index) {
      sweep<false>(chunk, [&](const RiskSet& set) {
        spoiled_[set.time + 1] = set.all.gross > 1e5 * set.all.risk;
      });
    });
    std::partial_sum(spoiled_.begin(), spoiled_.end(), spoiled_.begin());
    const Index leaves = spoiled_.back();
    if (leaves == 0) return;
    repairs_.assign(2 * leaves, RiskSum(data_.width));
    for (Index time = 0; time < order_.times(); ++time) {
      if (time % kSpanRows == 0) check_interrupt();
      for (Index row = order_.joining(time).begin; row < order_.joining(time).end; ++row) {
        for_each_cover({spoiled_[time], spoiled_[order_.leaves[row]]}, leaves,
                       [&](Index node) { add<true>({row, row + 1}, repairs_[node]); });
      }
    }
    for (Index node = 2; node < 2 * leaves; ++node) repairs_[node] += repairs_[node / 2];
  }

  const RiskData& data_;
  const RiskOrder& order_;
  Scratch risks_;
  bool moments_;
  double shift_ = 0;
  std::vector<Index> chunk_starts_;
  std::vector<RiskSum> carried_;       // By chunk: the risk set just before its first time.
  std::vector<std::int32_t> spoiled_;  // By time, and one more: how many earlier ones are.
  std::vector<RiskSum> repairs_;
};

}  // namespace complik
