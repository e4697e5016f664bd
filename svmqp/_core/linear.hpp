// The loops of the method for explicit features. A has the rows (z_j, e_group), and acts on x = (w, b).
#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "rows.hpp"
#include "terms.hpp"

namespace svmqp {

// Variable j has the row Z[rows[j]], and its b is at slots[j] in x.
struct Design {
    const Rows& Z;
    Indices rows;
    Indices slots;

    Design(const Rows& Z, Indices rows, Indices slots, Index length) : Z(Z), rows(rows), slots(slots) {
        Z.require_rows(rows);
        require_size(rows.size, slots);
        require_within(slots, Z.width, length);
    }

    double times(Index j, const double* x) const { return inner(Z[rows[j]], x) + x[slots[j]]; }

    void add(Index j, double gain, double* x) const {
        add_row(gain, Z[rows[j]], x);
        x[slots[j]] += gain;
    }
};

// out = Ax
inline void design_times(const Rows& Z, Indices rows, Indices slots, Input x, Output out) {
    const Design A(Z, rows, slots, x.size);
    require_size(rows.size, out);
    for (Index j = 0; j < rows.size; ++j) out[j] = A.times(j, x.data);
}

// out += Aᵀc
inline void design_combine(const Rows& Z, Indices rows, Indices slots, Input coef, Output out) {
    const Design A(Z, rows, slots, out.size);
    require_size(rows.size, coef);
    for (Index j = 0; j < rows.size; ++j) {
        if (coef[j] != 0) A.add(j, coef[j], out.data);
    }
}

// out += diag(gains)·A
inline void design_gather(const Rows& Z, Indices rows, Indices slots, Input gains, Matrix<double> out) {
    const Design A(Z, rows, slots, out.cols);
    require(gains.size == rows.size && out.rows == rows.size, "a gain and a line for each row");
    for (Index j = 0; j < rows.size; ++j) A.add(j, gains[j], out[j]);
}

// The upper triangle of H += Aᵀ diag(weights) A, for sparse rows whose features rise.
inline void design_squares(const Rows& Z, Indices rows, Indices slots, Input weights, Matrix<double> H) {
    const Design A(Z, rows, slots, H.cols);
    require(Z.is_sparse() && weights.size == rows.size && H.rows == H.cols, "sparse rows and a square matrix");
    for (Index j = 0; j < rows.size; ++j) {
        const Row row = Z[rows[j]];
        for (Index k = 0; k < row.length; ++k) {
            const double value = weights[j] * row.values[k];
            double* line = H[row.features[k]];
            add_row(value, {row.values + k, row.features + k, row.length - k}, line);
            line[slots[j]] += value;
        }
        H[slots[j]][slots[j]] += weights[j];
    }
}

inline void shuffle(std::vector<Index>& order, std::uint64_t& state) {
    for (std::size_t i = 0; i < order.size(); ++i) {
        state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's linear congruential generator
        std::swap(order[i], order[i + ((state >> 32U) * (order.size() - i) >> 32U)]);
    }
}

// `count` passes of coordinate descent in random orders. After each, b takes a step of penalty·(Σc − total).
// A row of `terms` is c, p, low, high, ridge and the step for a residual of 1. x holds b + penalty·excess.
inline void coordinate_descent(const Rows& Z, Indices rows, Indices slots, Matrix<double> terms, Output x,
                               Output excess, Input penalty, Index count) {
    const Design A(Z, rows, slots, x.size);
    require(terms.rows == rows.size && terms.cols == 6, "six numbers for each variable");
    require_size(x.size - Z.width, excess, penalty);
    std::vector<Index> order(rows.size);
    std::iota(order.begin(), order.end(), 0);
    auto state = std::uint64_t(rows.size);
    for (Index pass = 0; pass < count; ++pass) {
        shuffle(order, state);
        for (Index i = 0; i < rows.size; ++i) {
            if (i + 2 < rows.size) {
                const Row later = Z[rows[order[i + 2]]];
                __builtin_prefetch(later.values);
                __builtin_prefetch(later.features);
                __builtin_prefetch(terms[order[i + 2]]);
            }
            const Index j = order[i];
            double* term = terms[j];
            const double old = term[0];
            const double residual = A.times(j, x.data) + term[1] + term[4] * old;
            term[0] = clipped(old - term[5] * residual, term[2], term[3]);
            const double change = term[0] - old;
            if (change == 0) continue;
            add_row(change, Z[rows[j]], x.data);
            x[slots[j]] += penalty[slots[j] - Z.width] * change;
            excess[slots[j] - Z.width] += change;
        }
        for (Index g = 0; g < excess.size; ++g) x[Z.width + g] += penalty[g] * excess[g];
    }
}

// The root of a rising function that starts at `slope`, by Newton's method inside a bracket, from t = 1. `at` gives its
// value and its derivative. It stops at a value within the share `accuracy` of the slope.
template <typename Function>
double root_from_one(double slope, double accuracy, Function at) {
    constexpr int HALVINGS = 60;  // more than a float64 has bits
    double least = 0;
    double most = INF;
    double t = 1;
    for (int halving = 0; halving < HALVINGS; ++halving) {
        const auto [value, rise] = at(t);
        if (std::abs(value) <= -accuracy * slope) return t;
        (value < 0 ? least : most) = t;
        const double guess = t - value / rise;
        t = least < guess && guess < most ? guess : std::min((least + most) / 2, 2 * t);
    }
    return most < INF ? least : 1.0;
}

// The root t of slope + t·curvature + Σ u·(clip(q) − clip(q − t·rates·u)).
inline double step_length(Input q, Input rates, Input low, Input high, Input u, double slope, double curvature,
                          double accuracy) {
    require_size(q.size, rates, low, high, u);
    return root_from_one(slope, accuracy, [&](double t) {
        // The same lines serve a register and a number.
        const auto add = [t](auto q, auto rate, auto low, auto high, auto u, auto& value, auto& rise) {
            const auto moved = q - t * (rate * u);
            const auto after = smaller(larger(moved, low), high);
            value += u * (smaller(larger(q, low), high) - after);
            rise += moved == after ? u * (rate * u) : decltype(moved){};
        };
        Vec<double> values{};
        Vec<double> rises{};
        Index j = 0;
        for (; j + LANES<double> <= q.size; j += LANES<double>) {
            add(load(&q[j]), load(&rates[j]), load(&low[j]), load(&high[j]), load(&u[j]), values, rises);
        }
        double value = slope + t * curvature + total<double>(values);
        double rise = curvature + total<double>(rises);
        for (; j < q.size; ++j) add(q[j], rates[j], low[j], high[j], u[j], value, rise);
        return std::pair{value, rise};
    });
}

// Whether a whole step changes clip(q).
inline void mark_moving(Input q, Input rates, Input low, Input high, Input u, Span<bool> out) {
    require_size(q.size, rates, low, high, u, out);
    for (Index j = 0; j < q.size; ++j) {
        out[j] = smaller(larger(q[j] - rates[j] * u[j], low[j]), high[j]) != smaller(larger(q[j], low[j]), high[j]);
    }
}

// Moves q, adds t·u to `sums`, leaves in u what clip(q) lost, marks who is free, and counts the changes of class.
inline Index advance(Output q, Input rates, Input low, Input high, Output u, double t, Span<bool> free, Output sums) {
    require_size(q.size, rates, low, high, u, free, sums);
    Index changes = 0;
#pragma omp simd reduction(+ : changes)
    for (Index j = 0; j < q.size; ++j) {
        const double before = q[j];
        const double after = before - t * rates[j] * u[j];
        const double least = low[j];
        const double most = high[j];
        sums[j] += t * u[j];
        q[j] = after;
        u[j] = smaller(larger(before, least), most) - smaller(larger(after, least), most);
        free[j] = (least < after) & (after < most);
        changes += Index(((before <= least) != (after <= least)) | ((before >= most) != (after >= most)));
    }
    return changes;
}

}  // namespace svmqp
