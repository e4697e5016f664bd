// The terms of a dual, as in `DualProblem`, and the loss of each.
#pragma once

#include <cmath>
#include <utility>

#include "arrays.hpp"
#include "rounding.hpp"

namespace svmqp {

template <typename Real>
Real clipped(Real value, Real low, Real high) {
    return std::min(std::max(value, low), high);
}

struct Term {
    double linear;
    double low;
    double high;
    double ridge;
    Index group;

    // Its row has no weight. It takes no part, and is there to get a score.
    bool is_empty() const { return low == 0 && high == 0; }
    bool is_hard() const { return ridge == 0 && (low == -INF || high == INF); }
    bool is_free(double coef) const { return low < coef && coef < high; }
    double cap() const { return std::max(high, -low); }
    double inside(double coef) const { return std::min(coef - low, high - coef); }

    // +1 where c runs from 0 up, −1 where it runs up to 0, and otherwise 0.
    double side() const { return double(high > 0 && low == 0) - double(low < 0 && high == 0); }

    // With the loss that a hard term has where it is met.
    Term softened() const {
        if (!is_hard()) return *this;
        const double finite = std::isfinite(low) ? low : std::isfinite(high) ? high : 0.0;
        return {linear, finite, finite, 0, group};
    }

    // The c at which the maximum in `loss` is reached.
    template <typename Real>
    Real best(Real residual) const {
        if (ridge > 0) return clipped<Real>(-residual / ridge, low, high);
        return residual > 0 ? low : high;
    }

    // max of −c·r − ½·ridge·c² over low ≤ c ≤ high: a hinge, its square, Huber's loss, or 0 or ∞ for a constraint.
    template <typename Real>
    Real loss(Real residual) const {
        if (ridge == 0) return residual == 0 ? 0 : -best(residual) * residual;
        const Real coef = best(residual);
        return -coef * (residual + ridge * coef / 2);
    }

    // loss + c·r + ½·ridge·c², for a term that is not hard. With ½‖w − Σc·φ‖² these add up to the duality gap.
    double gap(double coef, double residual) const {
        const double other = best(residual);
        return (coef - other) * (residual + ridge * (coef + other) / 2);
    }
};

// One dual. `first` is the place of its first term among those of all the duals.
struct Dual {
    Index first = 0;
    Index size = 0;
    const double* linear = nullptr;
    const double* low = nullptr;
    const double* high = nullptr;
    const double* ridge = nullptr;
    const Index* group = nullptr;
    Input totals;
    bool is_sorted = false;  // by group

    Index groups() const { return totals.size; }

    // The terms from the first of these up to the second include all of the group.
    std::pair<Index, Index> around(Index g) const {
        if (!is_sorted) return {0, size};
        const auto [begin, end] = std::equal_range(group, group + size, g);
        return {begin - group, end - group};
    }

    Term operator[](Index t) const { return {linear[t], low[t], high[t], ridge[t], group[t]}; }

    // Its part of an array that has a value for each term of all the duals. An empty one stays so.
    template <typename T>
    Span<T> own(Span<T> values) const {
        return values.empty() ? values : values.part(first, size);
    }
    Values own(const Values& values) const { return values.part(first, size); }

    template <typename Test>
    bool any(Test test) const {
        bool found = false;
        for (Index t = 0; t < size; ++t) found |= test((*this)[t]);
        return found;
    }

    bool has_ridge() const {
        return any([](Term term) { return term.ridge > 0; });
    }
    bool has_hard() const {
        return any([](Term term) { return term.is_hard(); });
    }
    bool has_offsets() const {
        return any([](Term term) { return term.low > 0 || term.high < 0; });
    }
    bool has_totals() const {
        return std::any_of(totals.begin(), totals.end(), [](double total) { return total != 0; });
    }

    // totals[g] − Σc over the group.
    Sum missing(Index g, Input coef) const {
        Sum sum;
        sum.add(totals[g]);
        for (auto [t, end] = around(g); t < end; ++t) {
            if (coef[t] != 0 && group[t] == g) sum.add(-coef[t]);
        }
        return sum;
    }
};

template <typename Real>
Real level_of(Term term, Span<const Real> intercepts) {
    return term.group < 0 ? Real(0) : intercepts[term.group];
}

// Any number of duals, one after another, each with equally many groups.
struct Duals {
    Input linear;
    Input low;
    Input high;
    Input ridge;
    Indices group;
    Input totals;
    Indices starts;

    Index count() const { return starts.size - 1; }
    Index size() const { return linear.size; }
    Index groups() const { return totals.size / count(); }

    void check() const {
        require_size(size(), low, high, ridge, group);
        require_starts(starts, size());
        require(count() > 0 && totals.size % count() == 0, "equally many totals for each dual");
        require_within(group, -1, groups());
    }

    Dual operator[](Index k) const {
        const Index first = starts[k];
        return {first,
                starts[k + 1] - first,
                linear.data + first,
                low.data + first,
                high.data + first,
                ridge.data + first,
                group.data + first,
                totals.part(k * groups(), groups()),
                groups() > 2 && std::is_sorted(group.data + first, group.data + starts[k + 1])};
    }
};

// The sum of the terms' gaps. An infinite bound of a hard term stands at ±reach.
inline double slackness(const Dual& dual, Input coef, Input residual, double reach) {
    require_size(dual.size, coef, residual);
    double sum = 0;
    for (Index t = 0; t < dual.size; ++t) {
        Term term = dual[t];
        if (term.is_hard()) {
            term.low = term.low == -INF ? -reach : term.low;
            term.high = term.high == INF ? reach : term.high;
        }
        sum += term.gap(coef[t], residual[t]);
    }
    return sum;
}

// Primal less dual objective, for a solver's own use. A hard margin's model is taken as scaled to feasibility.
inline double duality_gap(const Dual& dual, Input coef, Input residual) {
    require_size(dual.size, coef, residual);
    double sum = 0;
    double mass = 0;
    double broken = 0;
    for (Index t = 0; t < dual.size; ++t) {
        const Term term = dual[t];
        sum += term.softened().gap(coef[t], residual[t]);
        mass += std::abs(coef[t]);
        if (term.is_hard() && std::isinf(term.loss(residual[t]))) broken = std::max(broken, std::abs(residual[t]));
    }
    if (broken > 0) sum += mass > 0 ? broken * mass : INF;
    return sum;
}

}  // namespace svmqp
