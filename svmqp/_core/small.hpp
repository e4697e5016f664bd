// The method "smo" for small duals: SMO on columns that are computed on demand, and then the exact finish.
#pragma once

#include <vector>

#include "feasibility.hpp"
#include "finish.hpp"

namespace svmqp {

class SmallSolver {
   public:
    // The values of working memory for a dual of so many terms. Only what it uses is ever touched.
    static Index room(Index size) {
        return size * LazyColumns::width(size) + order(size) * rounded_up(order(size), 8) + 8;
    }

    SmallSolver(const Dual& terms, Indices rows, bool has_repeats, const Source& source, Input start, double* room)
        : variables_(terms, rows, has_repeats),
          dual_(variables_.dual),
          columns_(source, variables_.rows, aligned(room)),
          factor_room_(aligned(room) + dual_.size * LazyColumns::width(Index(variables_.rows.size()))),
          zeros_(dual_.size),
          point_{dual_,
                 columns_,
                 zeros_,
                 zeros_,
                 variables_.merged(start),
                 zeros_,
                 zeros_,
                 std::vector<char>(dual_.size),
                 std::vector<double>(variables_.rows.size())} {
        for (Index j = 0; j < dual_.size; ++j) {
            point_.diagonal[j] = source.diagonal[variables_.rows[j]] + dual_.ridge[j];
            point_.magnitudes[j] = source.magnitudes[variables_.rows[j]];
        }
        make_feasible(dual_, false, point_.coef);
    }

    // Whether the optimality conditions hold to rounding. It always ends on a gradient that is computed afresh.
    bool solve() {
        point_.compute_gradient();
        if (!point_.find_violations(TYPICAL_ROUNDINGS)) return true;
        double scale = 0;
        for (const double value : point_.residual) scale = worse(scale, std::abs(value));
        if (!(1 / SCALE < scale && scale < SCALE)) return false;
        double accuracy = FIRST_ACCURACY * scale;
        Index steps = STEPS_PER_VARIABLE * dual_.size + 100;
        for (int round = 0; round < ROUNDS; ++round, accuracy *= NEXT_ACCURACY, steps *= 4) {
            Index free = take_steps(accuracy, steps);
            // With many free variables, SMO may reach the optimum sooner than a factor is made.
            const Index as_costly = free * free * free / (STEP_COST * dual_.size);
            if (as_costly >= FEWEST_STEPS * free && free > 0) free = take_steps(ROUNDING_ACCURACY * scale, as_costly);
            const Index capacity = free < MOST_FREE ? std::min(order(dual_.size), 2 * free + 64) : 0;
            iterations += 1;
            const std::vector<double> before = point_.coef;
            bool is_finished = Finish(point_, Factor(factor_room_, capacity)).run();
            if (!keeps_totals()) {  // on an indefinite matrix the finish can leave them
                point_.coef = before;
                is_finished = false;
            }
            if (is_finished) snap();
            point_.compute_gradient();
            if (is_finished && !point_.find_violations(DRIFT * TYPICAL_ROUNDINGS)) return true;
            if (!is_finished && (capacity == 0 || steps * dual_.size >= MOST_ENTRIES)) break;
        }
        return false;
    }

    void write(Output coef) { variables_.split(point_.coef, coef); }

    // K·c for each term, afresh from the columns. It rounds as `stored_product` does, so a certificate may rest on it.
    void score(Input coef, Output scores) {
        std::vector<double>& sums = point_.product;
        const bool has_merged = Index(sums.size()) < coef.size;
        if (has_merged || variables_.merged(coef) != point_.coef) {
            std::fill(sums.begin(), sums.end(), 0.0);
            columns_.add_product(coef, sums, [&](Index t) { return variables_.lines[t]; });
        }
        for (Index t = 0; t < scores.size; ++t) scores[t] = sums[variables_.lines[t]];
    }

    Index computed() const { return columns_.computed; }

    Index iterations = 0;  // the steps of SMO, and one for each finish

   private:
    static constexpr int ROUNDS = 4;                    // of SMO and the finish; one is usual
    static constexpr double FIRST_ACCURACY = 3e-3;      // of the first violation
    static constexpr double NEXT_ACCURACY = 1e-2;       // the factor on that in each round
    static constexpr double ROUNDING_ACCURACY = 1e-14;  // where SMO is to need no finish
    static constexpr Index STEPS_PER_VARIABLE = 2;      // in the first round; past that pivoting is the faster
    static constexpr Index MOST_ENTRIES = 200'000'000;  // that one run of SMO may read: a tenth of a second or two
    static constexpr Index MOST_FREE = 768;             // a larger factor is better left to the BLAS
    static constexpr Index FEWEST_STEPS = 8;            // for each free variable, in which SMO may reach rounding
    static constexpr Index STEP_COST = 40;              // for each variable, in sixths of a factor's multiply-add
    static constexpr double SCALE = 1e12;     // violations within this factor of 1 are far from SMO's infinity
    static constexpr double DRIFT = 16;       // by which fresh residuals may exceed their typical rounding
    static constexpr double FEASIBLE = 1e-9;  // of Σ|c|: far more than rounding leaves of a total
    static constexpr double SNAP = 1e-13;     // of the largest c: what hundreds of roundings leave

    static Index order(Index size) { return std::min(size + 1, MOST_FREE); }

    // It counts the variables that are then free.
    Index take_steps(double accuracy, Index most) {
        std::vector<double> down = zeros_;
        std::vector<double> up = zeros_;
        std::vector<double> step = zeros_;
        std::vector<double>& coef = point_.coef;
        for (Index j = 0; j < dual_.size; ++j) {
            down[j] = dual_.low[j] - coef[j];
            up[j] = dual_.high[j] - coef[j];
        }
        const Subproblem problem{point_.diagonal, {dual_.ridge, dual_.size}, down, up, variables_.group_starts};
        Smo<double, LazyColumns> smo(problem, columns_, point_.gradient, step);
        iterations += smo.run(accuracy, std::min(most, MOST_ENTRIES / dual_.size));
        Index free = 0;
        for (Index j = 0; j < dual_.size; ++j) {
            const double moved =
                step[j] <= down[j] ? dual_.low[j] : clipped(coef[j] + step[j], dual_.low[j], dual_.high[j]);
            coef[j] = step[j] >= up[j] ? dual_.high[j] : moved;
            free += Index(dual_[j].is_free(coef[j]));
        }
        return free;
    }

    bool keeps_totals() {
        double mass = 0;
        for (const double value : point_.coef) mass += std::abs(value);
        for (Index g = 0; g < dual_.groups(); ++g) {
            if (!(std::abs(dual_.missing(g, point_.coef).value()) <= FEASIBLE * mass)) return false;
        }
        return true;
    }

    // A variable that is free by rounding alone goes on its bound.
    void snap() {
        double largest = 0;
        for (const double value : point_.coef) largest = std::max(largest, std::abs(value));
        for (Index j = 0; j < dual_.size; ++j) {
            double& coef = point_.coef[j];
            const double bound = coef - dual_.low[j] < dual_.high[j] - coef ? dual_.low[j] : dual_.high[j];
            coef = std::abs(coef - bound) <= SNAP * largest ? bound : coef;
        }
    }

    Variables variables_;
    const Dual& dual_;
    LazyColumns columns_;
    double* factor_room_;
    std::vector<double> zeros_;
    SmallPoint point_;
};

// For each term or dual. `coef` brings the start and takes the end. `scores` may be empty.
struct SmallAnswers {
    Output coef;
    Output scores;
    Span<bool> exact;
    Span<Index> iterations;
};

// Solves the `chosen` duals. `rows` are those of the terms in the source. It counts the kernel values that it computes.
inline Index solve_small(const Duals& duals, Indices chosen, Indices rows, bool has_repeats, const Source& source,
                         Output room, const SmallAnswers& found) {
    const auto [coef, scores, exact, iterations] = found;
    require_within(chosen, 0, duals.count());
    require(scores.empty() || scores.size == duals.size(), "room for the scores");
    require(duals.groups() <= MOST_GROUPS, "at most two groups");
    require_size(duals.size(), rows, coef);
    require_size(duals.count(), exact, iterations);
    require_size(source.rows ? source.rows->count : source.K.rows, source.diagonal, source.magnitudes);
    require(source.rows || source.K.rows == source.K.cols, "a square matrix");
    if (source.rows) source.formula.require_fits(*source.rows, *source.rows);
    Index computed = 0;
    for (const Index k : chosen) {
        const Dual terms = duals[k];
        require_within(terms.own(rows), 0, source.diagonal.size);
        require(room.size >= SmallSolver::room(terms.size), "room for the columns");
        SmallSolver solver(terms, terms.own(rows), has_repeats, source, terms.own(coef), room.data);
        exact[k] = solver.solve();
        iterations[k] = solver.iterations;
        solver.write(terms.own(coef));
        make_feasible(terms, true, terms.own(coef));
        if (!scores.empty()) solver.score(terms.own(coef), terms.own(scores));
        computed += solver.computed();
    }
    return computed;
}

}  // namespace svmqp
