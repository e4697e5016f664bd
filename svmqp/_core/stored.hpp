// Products with a symmetric matrix that is already in memory.
#pragma once

#include <vector>

#include "arrays.hpp"
#include "simd.hpp"

namespace svmqp {

constexpr Index STORED_RUN = 32;  // columns that are summed apart, so that a long sum rounds as a short one does

// out += Σ coef·line over `count` lines. Four at a time keep as many streams in flight.
template <typename Line>
void add_lines(Line line, const double* coef, Index count, Output out) {
    Index j = 0;
    for (; j + 4 <= count; j += 4) {
        const double* a = line(j);
        const double* b = line(j + 1);
        const double* c = line(j + 2);
        const double* d = line(j + 3);
        const std::array<double, 4> gains{coef[j], coef[j + 1], coef[j + 2], coef[j + 3]};
        for (Index i = 0; i < out.size; ++i) {
            out[i] += (gains[0] * a[i] + gains[1] * b[i]) + (gains[2] * c[i] + gains[3] * d[i]);
        }
    }
    for (; j < count; ++j) add_multiple(coef[j], line(j), out.data, out.size);
}

// Adds up so many columns a run at a time. A term passes through a product, the sums of its run, and one for each run.
template <typename AddRun>
void add_runs(Output out, Index columns, AddRun add_run) {
    std::vector<double> run(out.size);
    for (Index first = 0; first < columns; first += STORED_RUN) {
        add_run(first, std::min(STORED_RUN, columns - first), Output(run));
        for (Index i = 0; i < out.size; ++i) {
            out[i] += run[i];
            run[i] = 0;
        }
    }
}

// out += K[rows, cols]·coef, for all the rows if none are given.
inline void stored_product(Matrix<const double> K, Indices rows, Indices cols, Input coef, Output out) {
    require_within(rows, 0, K.cols);
    require_within(cols, 0, K.rows);
    require_size(cols.size, coef);
    require_size(rows.empty() ? K.cols : rows.size, out);
    add_runs(out, cols.size, [&](Index first, Index count, Output run) {
        if (rows.empty()) add_lines([&](Index j) { return K[cols[first + j]]; }, &coef[first], count, run);
        for (Index j = first; j < first + count; ++j) {
            const double* line = K[cols[j]];
            for (Index i = 0; i < rows.size; ++i) run[i] += coef[j] * line[rows[i]];
        }
    });
}

}  // namespace svmqp
