// How a point meets the optimality conditions, term by term. No bound on the optimum rests on this file.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "terms.hpp"

namespace svmqp {

inline double ratio(double value, double scale) {
    if (scale != 0) return value / scale;
    return value != 0 ? INF : 0.0;
}

// How far c is from its equalities and from its bounds, relative to its size.
inline std::array<double, 2> infeasibility(const Dual& dual, Input coef) {
    require_size(dual.size, coef);
    double off = 0;
    double totals = 0;
    for (Index g = 0; g < dual.groups(); ++g) {
        off = worse(off, std::abs(dual.missing(g, coef).value()));
        totals += std::abs(dual.totals[g]);
    }
    double mass = 0;
    double largest = 0;
    double beyond = 0;
    for (Index t = 0; t < dual.size; ++t) {
        mass += std::abs(coef[t]);
        largest = std::max(largest, std::abs(coef[t]));
        beyond = std::max(beyond, -dual[t].inside(coef[t]));
    }
    return {ratio(off, std::max(mass, totals)), ratio(beyond, largest)};
}

constexpr Index KKT_RESIDUALS = 6;

// For each dual the scaled residuals of stationarity in b and in the slack, of primal and dual feasibility, and of
// complementarity on the margin and in the slack.
//
// A term that can take either sign is read on the side where its c is, or where its residual draws it.
inline void kkt_residuals(const Duals& duals, Input coefs, Input residuals, const Values& objectives, Output out) {
    require_size(duals.size(), coefs, residuals);
    require_size(duals.count(), objectives);
    require_size(duals.count() * KKT_RESIDUALS, out);
    for (Index k = 0; k < duals.count(); ++k) {
        const Dual dual = duals[k];
        const bool has_ridge = dual.has_ridge();
        double off_ridge = 0;
        double largest_slack = 1;
        double broken = 0;
        double on_margin = 0;
        double in_slack = 0;
        for (Index t = 0; t < dual.size; ++t) {
            Term term = dual[t];
            if (term.is_empty()) continue;
            const double offset = clipped(0.0, term.low, term.high);
            const double coef = coefs[dual.first + t] - offset;
            const double residual = residuals[dual.first + t] + term.ridge * offset;
            term.low -= offset;
            term.high -= offset;
            const double sign = term.side() != 0 ? term.side() : std::copysign(1.0, coef != 0 ? coef : 0.0 - residual);
            const double cap = sign > 0 ? term.high : -term.low;
            const double alpha = sign * coef;
            const double margin = sign * residual;  // y·f − 1 for a classifier
            const double slack = term.ridge == 0 && cap == INF ? 0.0 : std::max(-margin, 0.0);
            if (has_ridge)
                off_ridge = worse(off_ridge, std::abs(term.ridge * alpha - std::fmin(slack, term.ridge * cap)));
            largest_slack = std::max(largest_slack, slack);
            broken = worse(broken, -(margin + slack));
            on_margin += std::abs(alpha * (margin + slack));
            in_slack += term.ridge == 0 && cap < INF ? std::abs(cap - alpha) * slack : 0.0;
        }
        const auto [off, beyond] = infeasibility(dual, dual.own(coefs));
        const std::array<double, KKT_RESIDUALS> found{
            off,          off_ridge / largest_slack,       broken + 0.0,
            beyond + 0.0, ratio(on_margin, objectives[k]), ratio(in_slack, objectives[k])};
        std::copy(found.begin(), found.end(), &out[k * KKT_RESIDUALS]);
    }
}

// Marks the terms that are free or whose residual counts as 0, and gives each dual's largest tolerance for that.
//
// A residual counts as 0 within its `noise` and that of the one nearest 0, which b rests on. Of an `exact` point, what
// is left on the free terms counts too.
inline void tight_terms(const Duals& duals, Input coefs, Input residuals, Input noises, bool exact, Span<bool> tight,
                        Output tolerances) {
    require_size(duals.size(), coefs, residuals, noises, tight);
    require_size(duals.count(), tolerances);
    for (Index k = 0; k < duals.count(); ++k) {
        const Dual dual = duals[k];
        double nearest = INF;
        double in_b = 0;
        double left = 0;
        for (Index t = 0, at = dual.first; t < dual.size; ++t, ++at) {
            if (std::abs(residuals[at]) < nearest && !dual[t].is_empty()) {
                nearest = std::abs(residuals[at]);
                in_b = noises[at];
            }
            if (exact && dual[t].inside(coefs[at]) > 0)
                left = std::max(left, std::abs(residuals[at] + dual.ridge[t] * coefs[at]));
        }
        tolerances[k] = 0;
        for (Index t = 0, at = dual.first; t < dual.size; ++t, ++at) {
            const double tolerance = dual[t].is_empty() ? -1.0 : std::max(noises[at] + in_b, left);
            tight[at] = (std::abs(residuals[at]) <= tolerance) | (dual[t].inside(coefs[at]) > 0);
            tolerances[k] = std::max(tolerances[k], tolerance);
        }
    }
}

}  // namespace svmqp
