// What `svmqp.dual` calls.
#include "casters.hpp"
#include "duplicates.hpp"
#include "feasibility.hpp"
#include "intercepts.hpp"

namespace svmqp {
namespace {

void make_all_feasible(const Duals& duals, bool spread, Output coef) {
    require_size(checked(duals).size(), coef);
    for (Index k = 0; k < duals.count(); ++k) make_feasible(duals[k], spread, duals[k].own(coef));
}

// For each block of the terms, their sum and a bound on its error.
template <typename Real>
void block_sums(Span<const Real> terms, Indices starts, Output sums, Output errors) {
    require_starts(starts, terms.size);
    require_size(starts.size - 1, sums, errors);
    for (Index k = 0; k < sums.size; ++k) {
        Sum sum;
        for (Index t = starts[k]; t < starts[k + 1]; ++t) {
            if (terms[t] == 0) continue;
            sum.add(double(terms[t]));
            if (double(terms[t]) != terms[t]) sum.add(double(terms[t] - double(terms[t])));
        }
        sums[k] = sum.value();
        errors[k] = sum.error();
    }
}

}  // namespace

void bind_dual(nb::module_& core) {
    core.def("block_sums", block_sums<double>, WithoutGil());
    core.def("block_sums", block_sums<long double>, WithoutGil());
    core.def("make_feasible", make_all_feasible, WithoutGil());
    core.def(
        "best_intercepts",
        [](const Duals& duals, Input values, Output out) { best_intercepts(checked(duals), values, out); },
        WithoutGil());
    core.def(
        "duality_gap",
        [](const Duals& dual, Input coef, Input residual) { return duality_gap(only(dual), coef, residual); },
        WithoutGil());
    core.def(
        "slackness",
        [](const Duals& dual, Input coef, Input residual, double reach) {
            return slackness(only(dual), coef, residual, reach);
        },
        WithoutGil());
    core.def(
        "number_duplicates",
        [](const Duals& dual, Indices rows, Span<Index> places) { return number_duplicates(only(dual), rows, places); },
        WithoutGil());
    core.def(
        "merge_duplicates",
        [](const Duals& dual, Indices places, Output low, Output high, Output ridge, Output shares) {
            merge_duplicates(only(dual), places, low, high, ridge, shares);
        },
        WithoutGil());
    core.def(
        "split_duplicates",
        [](const Duals& dual, const Duals& merged, Indices places, Input shares, Input coef, Output out) {
            split_duplicates(only(dual), only(merged), places, shares, coef, out);
        },
        WithoutGil());
}

}  // namespace svmqp
