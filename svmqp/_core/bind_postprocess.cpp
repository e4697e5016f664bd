// What `svmqp.postprocess` calls.
#include <nanobind/stl/array.h>

#include "casters.hpp"
#include "clearance.hpp"
#include "conditions.hpp"
#include "objectives.hpp"

namespace svmqp {
namespace {

template <typename Real>
void upper(const Duals& duals, const Weights<Real>& w, Span<const Real> intercepts, const Inexactness& stated,
           const Values& offset_error, bool is_divided, bool is_feasible, Span<Real> residuals, Output errors,
           Output objectives, Output uppers) {
    const Stored stored{offset_error, is_divided, is_feasible};
    upper_bounds(checked(duals), w, intercepts, stated, stored, residuals, errors, objectives, uppers);
}

// The function, with its duals checked first.
template <typename... Arguments>
auto on_checked(void (*function)(const Duals&, Arguments...)) {
    return [function](const Duals& duals, Arguments... arguments) { function(checked(duals), arguments...); };
}

}  // namespace

void bind_postprocess(nb::module_& core) {
    core.def("upper_bounds", upper<double>, WithoutGil());
    core.def("upper_bounds", upper<long double>, WithoutGil());
    core.def("lower_bounds", on_checked(lower_bounds<double>), WithoutGil());
    core.def("lower_bounds", on_checked(lower_bounds<long double>), WithoutGil());
    core.def("relative_gaps", relative_gaps);
    core.def("relative_w_errors", relative_w_errors);
    core.def("kkt_residuals", on_checked(kkt_residuals), WithoutGil());
    core.def("tight_terms", on_checked(tight_terms), WithoutGil());
    core.def("clearances", on_checked(clearances), WithoutGil());
    core.def("infeasibility", [](const Duals& dual, Input coef) { return infeasibility(only(dual), coef); });
}

}  // namespace svmqp
