// The part of the proof of exact classes that needs every term. proofs/exactness.py has the rest.
#pragma once

#include <cmath>
#include <vector>

#include "terms.hpp"

namespace svmqp {

// For each dual, how far w can move before the gradient of a term that is not `tight` could change sign.
//
// The optimal b is within a free term's gradient of this one, plus what the move of w does to that term. Where some
// group has no free term, the tight ones stand in.
inline void clearances(const Duals& duals, Input coefs, Input scores, Input errors, Input intercepts,
                       const Values& linear_error, Input magnitudes, Span<const bool> tight, Output out) {
    require_size(duals.size(), coefs, scores, errors, linear_error, magnitudes, tight);
    require_size(duals.totals.size, intercepts);
    require_size(duals.count(), out);
    for (Index k = 0; k < duals.count(); ++k) {
        const Dual dual = duals[k];
        const Input b = intercepts.part(k * dual.groups(), dual.groups());
        const auto gradient = [&](Index t) {
            return scores[dual.first + t] + level_of(dual[t], b) + dual.linear[t] +
                   dual.ridge[t] * coefs[dual.first + t];
        };
        const auto error = [&](Index t) {
            const double sizes = std::abs(gradient(t)) + std::abs(level_of(dual[t], b)) + std::abs(dual.linear[t]);
            return errors[dual.first + t] + 4 * UNIT * sizes + linear_error[dual.first + t];
        };
        std::vector<char> has_free(dual.groups());
        double of_free = 0;
        double of_tight = 0;
        double longest = 0;
        for (Index t = 0, at = dual.first; t < dual.size; ++t, ++at) {
            if (!tight[at]) continue;
            const bool is_free = dual[t].is_free(coefs[at]);
            if (is_free && dual.group[t] >= 0) has_free[dual.group[t]] = 1;
            of_tight = worse(of_tight, std::abs(gradient(t)) + error(t));
            if (is_free) of_free = worse(of_free, std::abs(gradient(t)) + error(t));
            longest = worse(longest, std::sqrt(magnitudes[at] * magnitudes[at] + dual.ridge[t]));
        }
        const double in_b = std::count(has_free.begin(), has_free.end(), 0) == 0 ? of_free : of_tight;
        double nearest = -INF;  // less the clearance, so that NaN is kept
        for (Index t = 0, at = dual.first; t < dual.size; ++t, ++at) {
            if (tight[at] || dual[t].is_empty()) continue;
            const double held = coefs[at] <= dual.low[t] ? gradient(t) : -gradient(t);
            nearest = worse(nearest, (error(t) + in_b - held) / (magnitudes[at] + longest));
        }
        out[k] = -nearest;
    }
}

}  // namespace svmqp
