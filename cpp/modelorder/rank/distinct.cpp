#include "modelorder/rank/distinct.hpp"

#include <algorithm>
#include <cstring>

#include "modelorder/base/random.hpp"

namespace modelorder::rank {
namespace {

using Key = std::uint64_t;

// The expected number of chance repeats under which none is put down to chance.
constexpr double kChance = 0.005;
// A long table is checked on this many rows times the root of its length. If each row were there
// twice, 32 pairs would show.
constexpr double kSampled = 8;

// Equal numbers have equal keys, and so have all NaN.
Key key_of(double value, Key before = 0) {
  value = is_missing(value) ? kInfinity : value + 0.0;
  Key bits;
  std::memcpy(&bits, &value, sizeof bits);
  return QuickEngine{before ^ bits}();
}
Key key_of(Complex value, Key before = 0) {
  return key_of(value.imag(), key_of(value.real(), before));
}

template <typename Scalar>
std::vector<std::pair<Key, Index>> sorted_keys(const Table<Scalar>& table, const Indices& rows) {
  std::vector<std::pair<Key, Index>> keys;
  for (const Index i : rows) keys.emplace_back(0, i);
  // A few rows at a time suit either layout.
  for (Index first = 0; first < length(keys); first += 16) {
    for (Index j = 0; j < table.cols(); ++j) {
      for (Index i = first; i < std::min(first + 16, length(keys)); ++i)
        keys[i].first = key_of(table(keys[i].second, j), keys[i].first);
    }
  }
  std::sort(keys.begin(), keys.end());
  return keys;
}

template <typename Scalar>
bool may_be_chance(Context& context, const Table<Scalar>& table) {
  const double n_rows = table.rows();
  double expected = n_rows * n_rows / 2;
  std::vector<Key> keys(table.rows());
  for (Index j = 0; j < table.cols() && expected >= kChance; ++j) {
    context.checkpoint();
    for (Index i = 0; i < table.rows(); ++i) keys[i] = key_of(table(i, j));
    std::sort(keys.begin(), keys.end());
    double alike = 0;
    for (auto run = keys.begin(), end = run; run != keys.end(); run = end) {
      end = std::upper_bound(run, keys.end(), *run);
      alike += abs2((end - run) / n_rows);
    }
    expected *= alike;
  }
  return expected >= kChance;
}

// Columns that depend on each other repeat far more often than their margins say, as when many
// people tick nothing. Then other rows differ from the repeated one in a single cell.
template <typename Scalar>
bool has_neighbour(const Table<Scalar>& table, Index row) {
  for (Index i = 0; i < table.rows(); ++i) {
    Index unlike = 0;
    for (Index j = 0; j < table.cols() && unlike < 2; ++j)
      unlike += key_of(table(i, j)) != key_of(table(row, j));
    if (unlike == 1) return true;
  }
  return false;
}

}  // namespace

template <typename Scalar>
Distinct distinct_rows(Context& context, const Table<Scalar>& table) {
  const Index n_rows = table.rows();
  const auto same = [](const auto& a, const auto& b) { return a.first == b.first; };
  std::vector<std::pair<Key, Index>> keys;
  // Repeats that a sample misses are too few to matter only if there are far more rows than
  // columns.
  for (double share = n_rows < 20 * table.cols() ? 1 : kSampled / std::sqrt(n_rows);
       length(keys) < n_rows; share = 1) {
    Indices rows;
    QuickEngine engine{0};
    for (Index i = 0; i < n_rows; ++i) {
      if (uniform(engine) < share) rows.push_back(i);
    }
    keys = sorted_keys(table, rows);
    if (std::adjacent_find(keys.begin(), keys.end(), same) == keys.end()) return {};
  }
  if (may_be_chance(context, table)) return {};

  Distinct distinct{{}, Indices(n_rows)};
  for (Index i = 0, first = 0; i < n_rows; ++i) {
    if (!same(keys[i], keys[first])) first = i;
    distinct.originals[keys[i].second] = keys[first].second;
  }
  for (Index i = 0; i < n_rows; ++i) {
    Index& original = distinct.originals[i];
    if (original == i) distinct.rows.push_back(i);
    original = original == i ? length(distinct.rows) - 1 : distinct.originals[original];
  }
  Array copies = Array::Zero(length(distinct.rows));
  for (const Index original : distinct.originals) ++copies[original];
  Index commonest;
  copies.maxCoeff(&commonest);
  return copies.size() < kLeastDistinct || has_neighbour(table, distinct.rows[commonest])
             ? Distinct()
             : distinct;
}

MODELORDER_REAL_AND_COMPLEX(distinct_rows);

}  // namespace modelorder::rank
