// Coordinate descent on a quadratic function of w, with an L1 penalty and bounds.
#pragma once

#include <cmath>

#include "rows.hpp"
#include "terms.hpp"

namespace svmqp {

// So many passes over x. The gradient of coordinate k is slopes[k] + u[k] if M is the Hessian, and slopes[k] + M[k]·u
// if that is MMᵀ. Its curvature is own[k] more than M's, and in all `curvatures[k]`. A step adds its multiple of M[k]
// to u.
inline void lasso_passes(const Rows& M, bool is_hessian, Input own, Input curvatures, Input l1, Input lb, Input ub,
                         Output slopes, Output x, Output u, Index count) {
    require_size(M.count, own, curvatures, l1, lb, ub, slopes, x);
    require(u.size == M.width && (!is_hessian || M.width == M.count), "a value of u for each column");
    for (Index pass = 0; pass < count; ++pass) {
        for (Index k = 0; k < x.size; ++k) {
            if (!(curvatures[k] > 0)) continue;
            const double pull = curvatures[k] * x[k] - slopes[k] - (is_hessian ? u[k] : inner(M[k], u.data));
            const double best = clipped((pull - clipped(pull, -l1[k], l1[k])) / curvatures[k], lb[k], ub[k]);
            const double change = best - x[k];
            if (change == 0) continue;
            x[k] = best;
            slopes[k] += own[k] * change;
            add_row(change, M[k], u.data);
        }
    }
}

}  // namespace svmqp
