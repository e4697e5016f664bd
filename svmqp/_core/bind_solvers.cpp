// What `svmqp.solvers` and `svmqp.sensitivity` call.
#include <nanobind/stl/pair.h>

#include "casters.hpp"
#include "classes.hpp"
#include "exchanges.hpp"
#include "lasso.hpp"
#include "linear.hpp"
#include "small.hpp"

namespace svmqp {
namespace {

Source source_of(Matrix<const double> K) { return {K, nullptr, {}, {}, {}}; }

Source source_of(const std::pair<const Rows*, Formula>& tiles) {
    require(tiles.first != nullptr, "rows");
    return {{}, tiles.first, tiles.second, {}, {}};
}

template <typename Values>
Index solve_on(const Values& values, const Duals& duals, Indices chosen, Indices rows, bool has_repeats, Input diagonal,
               Input magnitudes, Output room, Output coef, Output scores, Span<bool> exact, Span<Index> iterations) {
    Source source = source_of(values);
    source.diagonal = diagonal;
    source.magnitudes = magnitudes;
    return solve_small(checked(duals), chosen, rows, has_repeats, source, room, {coef, scores, exact, iterations});
}

Index follow(const Duals& dual, Matrix<const double> responses, Input least_pivots, Output coef, Output residual,
             Output rates, Span<bool> is_basic, Matrix<double> columns, Indices leaving, double end,
             Input residual_noise, Input coef_noise, Output times, Matrix<double> coefs) {
    Exchanges exchanges(only(dual), responses, least_pivots, {coef, residual, rates, is_basic}, columns);
    return exchanges.follow(leaving, end, residual_noise, coef_noise, times, coefs);
}

}  // namespace

void bind_solvers(nb::module_& core) {
    core.attr("PADDING") = PADDING;
    core.attr("MOST_GROUPS") = MOST_GROUPS;
    core.def("smo", smo<float>, WithoutGil());
    core.def("smo", smo<double>, WithoutGil());
    core.def("small_room", SmallSolver::room);
    core.def("solve_small", solve_on<Matrix<const double>>, WithoutGil());
    core.def("solve_small", solve_on<std::pair<const Rows*, Formula>>, WithoutGil());
    core.def("design_times", design_times, WithoutGil());
    core.def("design_combine", design_combine, WithoutGil());
    core.def("design_gather", design_gather, WithoutGil());
    core.def("design_squares", design_squares, WithoutGil());
    core.def("coordinate_descent", coordinate_descent, WithoutGil());
    core.def("lasso_passes", lasso_passes, WithoutGil());
    core.def("step_length", step_length, WithoutGil());
    core.def("mark_moving", mark_moving, WithoutGil());
    core.def("advance", advance, WithoutGil());
    core.def("class_steps", class_steps, WithoutGil());
    core.def("feature_passes", feature_passes, WithoutGil());
    core.def("kernel_passes", kernel_passes, WithoutGil());
    core.def("class_step_length", class_step_length, WithoutGil());
    core.def("follow", follow, WithoutGil());
}

}  // namespace svmqp
