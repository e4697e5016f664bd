// What a fit first asks of its rows: which are equal, and the moments of their columns.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "rows.hpp"

namespace svmqp {

// Zeros add nothing, whatever their sign and whether or not they are stored.
inline std::uint64_t hash_of(Row row) {
    std::uint64_t sum = 0;
    for (Index k = 0; k < row.length; ++k) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, row.values + k, sizeof bits);
        bits = (bits ^ (bits >> 32U) ^ std::uint64_t(row.feature(k)) << 12U) * 0x9E3779B97F4A7C15U;
        sum += row.values[k] == 0 ? 0 : bits ^ (bits >> 29U);
    }
    return sum * 0x9E3779B97F4A7C15U;
}

// Numbers the sets of equal rows by their first rows, writes those, and counts them. Sparse features must rise.
inline Index number_rows(const Rows& X, Span<Index> firsts, Span<Index> sets) {
    require_size(X.count, firsts, sets);
    int bits = 1;
    while ((Index(1) << bits) < 2 * X.count) ++bits;
    std::vector<Index> table(Index(1) << bits, -1);  // of sets, with linear probing
    std::vector<std::uint64_t> hashes;
    for (Index i = 0; i < X.count; ++i) {
        const std::uint64_t hash = hash_of(X[i]);
        const auto is_same = [&](Index set) {
            return hashes[set] == hash && distance(X[firsts[set]], X[i], false) == 0;
        };
        auto slot = Index(hash >> (64 - bits));
        while (table[slot] >= 0 && !is_same(table[slot])) slot = (slot + 1) & (Index(table.size()) - 1);
        if (table[slot] < 0) {
            table[slot] = Index(hashes.size());
            firsts[table[slot]] = i;
            hashes.push_back(hash);
        }
        sets[i] = table[slot];
    }
    return Index(hashes.size());
}

// out += Σ shares·(row − origin), or the same of the squares, over the stored entries.
inline void add_moments(const Rows& X, Input shares, Input origin, bool squared, Output out) {
    require_size(X.count, shares);
    require_size(X.width, origin, out);
    for (Index i = 0; i < X.count; ++i) {
        const Row row = X[i];
        const double share = shares[i];
        for (Index k = 0; k < row.length; ++k) {
            const double deviation = row.values[k] - origin[row.feature(k)];
            out[row.feature(k)] += share * (squared ? deviation * deviation : deviation);
        }
    }
}

}  // namespace svmqp
