// Builds the arrays of a RiskOrder, in linear time, from times that are already ranks.
#pragma once

#include <numeric>

#include "drivers/risk/risk_data.hpp"
#include "math/scratch.hpp"

namespace complik {

using IndexList = LongVector<std::int32_t>;

/// The rows in use, their ranked times and their strata. `start` and `strata` may be empty.
struct RankedRows {
  std::span<const bool> in_use, event;
  Indices stop, start, strata;
};

struct OrderedRows {
  IndexList rows, row_starts{0}, event_starts, stratum_starts{0}, leaves, leavers, leaver_starts;
};

namespace detail {

/// A row with its sort key, which travels with it to spare a look-up that would miss the cache.
struct Keyed {
  std::int32_t key, row;
};

using KeyedRows = LongVector<Keyed>;

/// A stable radix sort, by keys below `size`. Its digits are few enough to stay in the cache.
inline void sort_by_key(KeyedRows& items, Index size) {
  const int bits = std::bit_width(static_cast<std::uint64_t>(size)), passes = (bits + 10) / 11;
  const int width = (bits + passes - 1) / passes, mask = (1 << width) - 1;
  KeyedRows sorted(items.size());
  for (int shift = 0; shift < bits; shift += width) {
    check_interrupt();
    std::vector<std::int32_t> places(mask + 2);
    for (const Keyed item : items) ++places[(item.key >> shift & mask) + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (const Keyed item : items) sorted[places[item.key >> shift & mask]++] = item;
    items.swap(sorted);
  }
}

/// Sorts the rows in use by stratum and then by key. Returns them, and where each stratum ends.
template <class Key>
std::pair<KeyedRows, IndexList> sort_rows(const RankedRows& data, Index keys, const Key& key) {
  KeyedRows items(data.in_use.size());
  std::int32_t count = 0;
  for (std::int32_t row = 0; row < std::ssize(items); ++row) {
    items[count] = {key(row), row};
    count += data.in_use[row];
  }
  items.resize(count);
  sort_by_key(items, keys);
  if (data.strata.empty()) return {std::move(items), IndexList{count}};
  KeyedRows grouped(count);
  for (std::int32_t i = 0; i < count; ++i) grouped[i] = {data.strata[items[i].row], i};
  sort_by_key(grouped, std::ranges::max(data.strata) + 1);
  IndexList ends;
  for (std::int32_t i = 0; i < count; ++i) {
    if (i + 1 == count || grouped[i + 1].key != grouped[i].key) ends.push_back(i + 1);
    grouped[i] = items[grouped[i].row];
  }
  return {std::move(grouped), std::move(ends)};
}

}  // namespace detail

inline OrderedRows order_rows(const RankedRows& data) {
  // An age counts ranks back from the latest, so that sorting by it goes back through time.
  const std::int32_t latest = std::ranges::max(data.stop);
  const bool delayed = !data.start.empty();
  const auto entry_age = [&](std::int32_t row) { return latest - data.start[row]; };
  const auto [exits, ends] = detail::sort_rows(data, 2 * Index{latest} + 2, [&](std::int32_t row) {
    return 2 * (latest - data.stop[row]) + data.event[row];
  });
  const auto entries =
      delayed ? detail::sort_rows(data, latest + 1, entry_age).first : detail::KeyedRows();
  OrderedRows out;
  for (IndexList* list : {&out.rows, &out.row_starts, &out.event_starts})
    list->reserve(exits.size() + 1);
  IndexList position(data.start.size(), -1);
  const auto size = [](const IndexList& list) { return static_cast<std::int32_t>(list.size()); };
  Index begin = 0;
  for (const Index end : ends) {
    const std::int32_t first_row = size(out.rows);
    for (Index i = begin, waiting = begin, entry = begin; i < end; ++i) {
      const std::int32_t key = exits[i].key, age = key / 2;
      if (key % 2 == 0 || (i + 1 < end && exits[i + 1].key == key)) continue;
      // This is the last event at its time. Rows that entered at that time or later are gone.
      if (delayed) out.leaver_starts.push_back(size(out.leavers));
      for (; delayed && entry < end && entries[entry].key <= age; ++entry) {
        if (position[entries[entry].row] >= 0) out.leavers.push_back(position[entries[entry].row]);
        position[entries[entry].row] = -2;
      }
      std::int32_t events = 0;
      for (; waiting <= i; ++waiting) {
        const auto [own_key, row] = exits[waiting];
        if (delayed && position[row] == -2) continue;
        if (delayed) position[row] = size(out.rows);
        events += own_key == key;
        out.rows.push_back(row);
      }
      out.event_starts.push_back(size(out.rows) - events);
      out.row_starts.push_back(size(out.rows));
    }
    if (size(out.rows) > first_row) out.stratum_starts.push_back(size(out.event_starts));
    if (delayed) out.leaves.resize(out.rows.size(), size(out.event_starts));
    begin = end;
  }
  if (out.leavers.empty()) {
    out.leaves.clear();
    out.leaver_starts.clear();
    return out;
  }
  out.leaver_starts.push_back(size(out.leavers));
  for (std::int32_t time = 0; time < size(out.event_starts); ++time) {
    for (Index i = out.leaver_starts[time]; i < out.leaver_starts[time + 1]; ++i)
      out.leaves[out.leavers[i]] = time;
  }
  return out;
}

}  // namespace complik
