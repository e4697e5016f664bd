// A feasible point near a given one.
#pragma once

#include "terms.hpp"

namespace svmqp {

// The variables of group g take `missing` in turn, each as much as it can: the free ones first, then those in use.
inline void fill_in_turn(const Dual& dual, Index g, double missing, Output coef) {
    const auto [first, end] = dual.around(g);
    std::vector<int> turns(end - first);
    for (Index t = first; t < end; ++t) turns[t - first] = 2 * int(dual[t].inside(coef[t]) == 0) + int(coef[t] == 0);
    double left = std::abs(missing);
    for (int turn = 0; turn < 4; ++turn) {
        for (Index t = first; t < end && left > 0; ++t) {
            if (dual.group[t] != g || turns[t - first] != turn) continue;
            const double bound = missing > 0 ? dual.high[t] : dual.low[t];
            const double room = std::abs(bound - coef[t]);
            coef[t] = left >= room ? bound : coef[t] + std::copysign(left, missing);
            left -= room;
        }
    }
}

// Variables on a bound stay there if the others can mend the totals. Without `spread` few variables move.
inline void make_feasible(const Dual& dual, bool spread, Output coef) {
    constexpr int PASSES = 4;  // each leaves its own rounding, which is large if the coefficients shrank a lot
    for (Index t = 0; t < dual.size; ++t) coef[t] = clipped(coef[t], dual.low[t], dual.high[t]);
    for (Index g = 0; g < dual.groups(); ++g) {
        const auto [first, end] = dual.around(g);
        for (int pass = 0; pass < PASSES; ++pass) {
            const double missing = dual.missing(g, coef).value();
            const auto room = [&](Index t) {
                const double inside = dual.group[t] == g ? dual[t].inside(coef[t]) : 0.0;
                return inside == INF ? 2 * std::abs(missing) : inside;
            };
            double mass = 0;
            double rooms = 0;
            for (Index t = first; t < end; ++t) {
                mass += dual.group[t] == g ? std::abs(coef[t]) : 0.0;
                rooms += room(t);
            }
            if (!(std::abs(missing) > 4 * EPS * mass)) break;
            if (spread && rooms >= 2 * std::abs(missing)) {
                for (Index t = first; t < end; ++t) coef[t] += missing * (room(t) / rooms);
            } else {
                fill_in_turn(dual, g, missing, coef);
            }
            for (Index t = first; t < end; ++t) coef[t] = clipped(coef[t], dual.low[t], dual.high[t]);
        }
    }
}

}  // namespace svmqp
