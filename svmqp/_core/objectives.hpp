// The two bounds on the optimum, each with every rounding against us. rounding.py has the model of rounding.
//
// `Real` is double, or long double for the rare bound that the worst case of float64 leaves too wide.
#pragma once

#include <cmath>

#include "allowances.hpp"
#include "terms.hpp"

namespace svmqp {

// A vector w of feature space, as `WeightVector` in postprocess/weights.py describes it, for each of the duals.
template <typename Real>
struct Weights {
    Span<const Real> scores;
    Input error;
    Input spacing;
    Input coef;
    Values square;
    Values square_error;
    Values square_spacing;

    void check(const Duals& duals) const {
        require_size(duals.size(), scores, error, spacing, coef);
        require_size(duals.count(), square, square_error, square_spacing);
    }
};

// How far each term is from the one that was stated.
struct Inexactness {
    Values linear_error;
    Values rounded;  // the relative error in its bounds, p and share of b, from dividing by a gain or by l2
    Input defect;    // δ such that K + diag(δ) is semidefinite; empty if K itself is

    void check(const Duals& duals) const {
        require_size(duals.size(), linear_error, rounded);
        require(defect.empty() || defect.size == duals.size(), "a defect for each term");
    }
};

struct Stored {
    Values offset_error;  // how far the intercepts that the model stores are from these
    bool is_divided;      // it is stored divided by ρ, so each of its numbers rounds once more
    bool is_feasible;     // its hard terms are proven to be met elsewhere
};

// What to add to the objective so that it bounds the dual at every feasible c′, although K is indefinite.
//
// As K + diag(δ) is semidefinite, D(c′) ≤ ½‖w‖² + totals·b + Σ [−c′r − ½·ridge·c′² + ½δ(c′ − c)²]. With a ridge,
// (c′ − c)² ≤ 2c′² + 2c² leaves a smaller ridge. With none, a summand is convex, so largest at a bound.
//
// Where every term is a margin of 1, c′ can be held to Σ|c′| ≤ S, for any S at which the result is below S/2. For if a
// larger c′ were the best, it would have c′ᵀKc′ ≤ Σ|c′|, and scaled down to the sum S it would still have a value above
// S/2. Then no bound passes S, and the summands together gain no more than one does from all of S.
template <typename Real, typename Loss>
double defect_charge(const Dual& dual, Input defect, Input coef, Span<Real> residual, Input error, Loss loss,
                     double objective) {
    if (dual.has_offsets() && dual.has_ridge()) return INF;
    const auto excess = [&](Index t, double other) {  // of a summand over its loss, at this c′
        const auto gain = double(-other * (residual[t] - std::copysign(error[t], other)));
        const double curved = MARGIN * defect[t] * (other - coef[t]) * (other - coef[t]) / 2;
        return worse(gain + 4 * UNIT * std::abs(gain) + curved - loss(t), 0);
    };
    const auto at_bounds = [&](Index t, double size) {
        return worse(excess(t, std::max(dual.low[t], -size)), excess(t, std::min(dual.high[t], size)));
    };
    const auto is_other = [](Term term) {
        return !term.is_empty() && (term.side() * term.linear != -1 || term.ridge > 0);
    };
    if (!dual.has_totals() && !dual.any(is_other)) {
        const double size = 2.1 * objective;
        double in_boxes = 0;
        double at_zero = 0;
        double alone = 0;
        for (Index t = 0; t < dual.size; ++t) {
            if (dual[t].is_empty()) continue;
            in_boxes += at_bounds(t, size);
            at_zero += excess(t, 0);
            alone = worse(alone, excess(t, dual[t].side() * size));
        }
        const double charge = MARGIN * std::min(in_boxes, at_zero + alone);
        if (charge < 0.04 * objective) return charge;
    }
    double charge = 0;
    for (Index t = 0; t < dual.size; ++t) {
        if (dual[t].is_empty()) continue;
        const double share = 2 * MARGIN * defect[t] / dual.ridge[t];
        const double with_ridge = share < 0.5 ? loss(t) * share / (1 - share) + defect[t] * coef[t] * coef[t] : INF;
        charge += dual.ridge[t] > 0 ? with_ridge : at_bounds(t, INF);
    }
    return MARGIN * charge;
}

// For each term its residual, and a bound on how far that of the stored model is from it. For each dual the objective,
// in which constraints count as met, and at least the objective of the stored model, and so at least the optimum.
template <typename Real>
void upper_bounds(const Duals& duals, const Weights<Real>& w, Span<const Real> intercepts, const Inexactness& stated,
                  const Stored& stored, Span<Real> residuals, Output errors, Output objectives, Output uppers) {
    w.check(duals);
    stated.check(duals);
    require_size(duals.totals.size, intercepts);
    require_size(duals.size(), residuals, errors);
    require_size(duals.count(), stored.offset_error, objectives, uppers);
    for (Index k = 0; k < duals.count(); ++k) {
        const Dual dual = duals[k];
        const Span<const Real> b = intercepts.part(k * dual.groups(), dual.groups());
        const Span<Real> residual = dual.own(residuals);
        const Output error = dual.own(errors);
        // A loss is convex, so it is largest at an end of the range that its residual lies in.
        const auto worst_loss = [&](Index t) {
            const Term term = stored.is_feasible ? dual[t].softened() : dual[t];
            return worse(double(term.loss(residual[t] - error[t])), double(term.loss(residual[t] + error[t])));
        };
        Sum worst;
        double plain = 0;
        double loss_size = 0;
        double in_bounds = 0;
        bool may_have_loss = false;
        for (Index t = 0, at = dual.first; t < dual.size; ++t, ++at) {
            const Term term = dual[t];
            const Real level = level_of(term, b);
            const auto sizes = double(std::abs(w.scores[at]) + std::abs(level) + std::abs(term.linear));
            const double in_b =
                term.group < 0 ? 0.0 : stored.offset_error[k] + stated.rounded[at] * double(std::abs(level));
            residual[t] = w.scores[at] + level + term.linear;
            error[t] = residual_error(w.error[at], sizes, UNIT_OF<Real>, stated.linear_error[at] + in_b,
                                      stored.is_divided ? w.spacing[at] : 0.0);
            if (term.is_empty()) continue;
            const double loss = worst_loss(t);
            worst.add(loss);
            loss_size += std::abs(loss);
            in_bounds += rounded_term_allowance(loss, stated.rounded[at]);
            plain += double(term.softened().loss(residual[t]));
            const Term counted = stored.is_feasible ? term.softened() : term;
            may_have_loss |=
                ((counted.high != 0) & (residual[t] < error[t])) | ((counted.low != 0) & (-residual[t] < error[t]));
            may_have_loss |= counted.low > 0 || counted.high < 0;
        }
        double levels = 0;
        double level_size = 0;
        bool has_level = false;
        for (Index g = 0; g < dual.groups(); ++g) {
            levels += double(dual.totals[g] * b[g]);
            level_size += double(std::abs(dual.totals[g] * b[g]));
            has_level |= dual.totals[g] != 0 && b[g] != 0;
        }
        const double square =
            largest_square(w.square[k], w.square_error[k], stored.is_divided ? w.square_spacing[k] : 0.0);
        double upper = square / 2 + worst.value() + levels;
        if (!stated.defect.empty() && std::isfinite(upper)) {
            const double charge =
                defect_charge(dual, dual.own(stated.defect), dual.own(w.coef), residual, error, worst_loss, upper);
            upper += charge;
            loss_size += charge;
        }
        upper += upper_allowance(square, loss_size, worst.error(), level_size) + in_bounds;
        if (square != 0 || has_level || may_have_loss || !stated.defect.empty())
            upper += underflow_allowance(dual.size);
        objectives[k] = w.square[k] / 2 + plain + levels;
        uppers[k] = std::isnan(upper) ? INF : upper;
    }
}

// What it costs the dual to move c by a little: the size of its slope and of its curvature at each term.
template <typename Real>
struct Steepness {
    const Dual& dual;
    const Weights<Real>& implied;
    Input defect;
    Input magnitudes;

    double own(Index t) const { return dual.ridge[t] + (defect.empty() ? 0.0 : defect[t]); }

    double slope(Index t) const {
        const Index at = dual.first + t;
        return double(std::abs(implied.scores[at] + dual.linear[t])) + implied.error[at] +
               own(t) * std::abs(implied.coef[at]);
    }

    double root_curvature(Index t) const { return std::sqrt(magnitudes[t] * magnitudes[t] + own(t)); }
};

// The most that the dual can lose when what rounding leaves of the equalities is made up.
//
// The variable furthest from its bounds takes the step if it has room. If not, the group shares it, and the worst of
// all takers sets the cost. Where c = 0 is not feasible, rounding can be all that makes any c so, and there must be
// room.
template <typename Real>
double repair_of_totals(const Dual& dual, Input coef, const Values& rounded, const Steepness<Real>& steepness) {
    const bool needs_room = dual.has_offsets() && (dual.has_totals() || !rounded.is_number);
    double rise = 0;
    double length = 0;
    for (Index g = 0; g < dual.groups(); ++g) {
        const auto [first, end] = dual.around(g);
        Index widest = -1;
        double most_inside = -1;
        double moves = 0;
        double room_up = 0;
        double room_down = 0;
        for (Index t = first; t < end; ++t) {
            if (dual.group[t] != g) continue;
            if (dual[t].inside(coef[t]) > most_inside) {
                widest = t;
                most_inside = dual[t].inside(coef[t]);
            }
            moves += rounded[t] * std::abs(coef[t]);
            room_up += dual.high[t] - coef[t];
            room_down += coef[t] - dual.low[t];
        }
        const Sum missing = dual.missing(g, coef);
        const double step = repair_step(std::abs(missing.value()) + missing.error(), dual.totals[g], moves);
        if (step == 0) continue;
        if (widest < 0 || (needs_room && !(std::min(room_up, room_down) > 2 * step))) return INF;
        const bool is_alone = has_room(most_inside, step, coef[widest]);
        double slope = 0;
        double root_curvature = 0;
        for (Index t = is_alone ? widest : first; t < (is_alone ? widest + 1 : end); ++t) {
            if (dual.group[t] != g || dual[t].is_empty()) continue;
            slope = worse(slope, steepness.slope(t));
            root_curvature = worse(root_curvature, steepness.root_curvature(t));
        }
        rise += step * slope;
        length += step * root_curvature;
    }
    return repair_cost(rise, length);
}

// A bound that was multiplied by a gain has rounded, so a c may have to move by as much to lie within it.
template <typename Real>
double repair_of_bounds(const Dual& dual, Input coef, const Values& rounded, const Steepness<Real>& steepness) {
    double in_slopes = 0;
    double length = 0;
    for (Index t = 0; t < dual.size && !rounded.is_number; ++t) {
        in_slopes += rounded[t] * std::abs(coef[t]) * steepness.slope(t);
        length += rounded[t] * std::abs(coef[t]) * steepness.root_curvature(t);
    }
    return MARGIN * (in_slopes + length * length);
}

// For each dual, at most its optimum, and the dual objective with no allowance. `implied` is Σc·φ for coefficients that
// meet their totals to rounding. One outside its bounds gives −∞.
template <typename Real>
void lower_bounds(const Duals& duals, const Weights<Real>& implied, Input magnitudes, const Inexactness& stated,
                  Output lowers, Output objectives) {
    implied.check(duals);
    stated.check(duals);
    require_size(duals.size(), magnitudes);
    require_size(duals.count(), lowers, objectives);
    for (Index k = 0; k < duals.count(); ++k) {
        const Dual dual = duals[k];
        const Input coef = dual.own(implied.coef);
        const Steepness<Real> steepness{dual, implied, dual.own(stated.defect), dual.own(magnitudes)};
        Sum linear;
        double magnitude = std::abs(implied.square[k]);
        double in_terms = 0;
        bool is_inside = true;
        for (Index t = 0; t < dual.size; ++t) {
            is_inside &= (dual.low[t] <= coef[t]) & (coef[t] <= dual.high[t]);
            if (coef[t] == 0) continue;
            const double penalty = dual.ridge[t] * coef[t] * coef[t] / 2;
            linear.add(coef[t] * dual.linear[t]);
            if (penalty != 0) linear.add(penalty);
            magnitude += std::abs(coef[t] * dual.linear[t]) + penalty;
            in_terms += rounded_term_allowance(penalty, stated.rounded[dual.first + t]);
            in_terms += inexact_term_allowance(coef[t], stated.linear_error[dual.first + t],
                                               steepness.defect.empty() ? 0.0 : steepness.defect[t]);
        }
        const Values rounded = dual.own(stated.rounded);
        const double repair =
            repair_of_totals(dual, coef, rounded, steepness) + repair_of_bounds(dual, coef, rounded, steepness);
        const double allowance = lower_allowance(implied.square_error[k], linear.error(), magnitude);
        objectives[k] = -implied.square[k] / 2 - linear.value();
        const double lower = objectives[k] - (allowance + in_terms + repair + underflow_allowance(dual.size));
        lowers[k] = is_inside && !std::isnan(lower) ? lower : -INF;
    }
}

// (upper − lower) / |upper|, where the `floor` stands in for an optimum that may be 0. Bounds that cross give ∞.
inline void relative_gaps(const Values& lowers, const Values& uppers, double floor, Output gaps) {
    require_size(gaps.size, lowers, uppers);
    for (Index k = 0; k < gaps.size; ++k) {
        const double lower = lowers[k];
        const double upper = uppers[k];
        const double scale = std::max(std::abs(upper), lower <= 0 && upper >= 0 ? floor : 0.0);
        gaps[k] = lower <= upper && upper < INF ? (upper - lower) / scale : INF;
        if (lower == 0 && upper == 0) gaps[k] = 0;
    }
}

// √(2·(upper − lower)) / ‖w‖
inline void relative_w_errors(const Values& lowers, const Values& uppers, const Values& squares, Output errors) {
    require_size(errors.size, lowers, uppers, squares);
    for (Index k = 0; k < errors.size; ++k) {
        const double distance = 2 * (uppers[k] - lowers[k]);
        const double unknown = distance == 0 ? 0.0 : INF;
        errors[k] = squares[k] > 0 && distance >= 0 ? std::sqrt(distance / squares[k]) : unknown;
    }
}

}  // namespace svmqp
