// Terms that differ only in their bounds, as repeated rows give, solved for as one variable.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "terms.hpp"

namespace svmqp {

// Numbers the sets of duplicates by their first terms, and returns how many there are. Duplicates have the same row,
// side, group and linear term, and losses that differ by a factor alone: all squared hinges, all constraints, or
// hinges.
inline Index number_duplicates(const Dual& dual, Indices rows, Span<Index> places) {
    require_size(dual.size, rows, places);
    const bool has_ridge = dual.has_ridge();
    const bool has_bounded = dual.any([](Term term) { return !term.is_empty() && term.cap() < INF; });
    const bool all_squared =
        !has_bounded && !dual.any([](Term term) { return !term.is_empty() && (term.ridge == 0 || term.side() == 0); });
    int bits = 1;
    while ((Index(1) << bits) < 2 * dual.size) ++bits;
    std::vector<Index> table(Index(1) << bits, -1);  // of first terms, by a hash with linear probing
    Index count = 0;
    for (Index t = 0; t < dual.size; ++t) {
        const Term term = dual[t];
        const bool can_merge = term.side() != 0 && (has_ridge ? all_squared : (term.cap() < INF) == has_bounded);
        if (!can_merge) {
            places[t] = count++;
            continue;
        }
        const double linear = term.linear + 0.0;
        std::uint64_t key = 0;
        std::memcpy(&key, &linear, sizeof key);
        auto slot = Index(((key ^ (key >> 32U)) + std::uint64_t(rows[t])) * 0x9E3779B97F4A7C15U >> (64 - bits));
        const auto is_same = [&](Index u) {
            const bool is_alike = dual.linear[u] == linear && (dual.high[u] > 0) == (term.high > 0);
            return rows[u] == rows[t] && is_alike && dual.group[u] == term.group;
        };
        while (table[slot] >= 0 && !is_same(table[slot])) slot = (slot + 1) & (Index(table.size()) - 1);
        if (table[slot] < 0) table[slot] = t;
        places[t] = table[slot] == t ? count++ : places[table[slot]];
    }
    return count;
}

// A term's weight in its set.
inline double stake(Term term) {
    if (term.ridge > 0) return 1 / term.ridge;
    return term.cap() < INF ? term.cap() : 1.0;
}

// The bounds and the ridge of each set, and each term's share of its set. A term whose place is −1 is left out.
inline void merge_duplicates(const Dual& dual, Indices places, Output low, Output high, Output ridge, Output shares) {
    require_size(dual.size, places, shares);
    require_size(low.size, high, ridge);
    require_within(places, -1, low.size);
    std::vector<double> stakes(low.size);
    for (const Output sums : {low, high}) std::fill(sums.begin(), sums.end(), 0.0);
    for (Index t = 0; t < dual.size; ++t) {
        if (places[t] < 0) continue;
        low[places[t]] += dual.low[t];
        high[places[t]] += dual.high[t];
        stakes[places[t]] += stake(dual[t]);
    }
    for (Index t = 0; t < dual.size; ++t) {
        if (places[t] < 0) continue;
        shares[t] = stake(dual[t]) == stakes[places[t]] ? 1.0 : stake(dual[t]) / stakes[places[t]];
        ridge[places[t]] = dual.ridge[t] > 0 && shares[t] < 1 ? 1 / stakes[places[t]] : dual.ridge[t];
    }
}

// Shares each merged coefficient out in proportion, so that duplicates are in the same class.
inline void split_duplicates(const Dual& dual, const Dual& merged, Indices places, Input shares, Input coef,
                             Output out) {
    require_size(dual.size, places, shares, out);
    require_size(merged.size, coef);
    require_within(places, -1, merged.size);
    for (Index t = 0; t < dual.size; ++t) {
        const Index j = places[t];
        if (j < 0 || coef[j] <= merged.low[j]) {
            out[t] = dual.low[t];
        } else {
            out[t] = coef[j] >= merged.high[j] ? dual.high[t] : clipped(coef[j] * shares[t], dual.low[t], dual.high[t]);
        }
    }
}

}  // namespace svmqp
