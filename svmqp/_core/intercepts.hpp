// The intercepts that are best for a given w. The groups separate, and in each the slope in b is monotone.
#pragma once

#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "terms.hpp"

namespace svmqp {

using Interval = std::pair<double, double>;

// A term whose residual is b − at.
struct Kink {
    double at;
    double low;
    double high;
    double ridge;
};

struct Step {
    double at;
    double height;
};

// The least place by which the steps add up to `level` or more, or to more if `strictly`. It is ∞ if they never do.
inline double place_of_level(std::vector<Step> steps, long double level, bool strictly) {
    double found = INF;
    while (!steps.empty()) {
        std::array<double, 3> sample{steps.front().at, steps[steps.size() / 2].at, steps.back().at};
        std::sort(sample.begin(), sample.end());
        const double pivot = sample[1];
        long double below = 0;
        for (const Step& step : steps) below += step.height * double(step.at <= pivot);
        const bool reaches = strictly ? below > level : below >= level;
        found = reaches ? pivot : found;
        level -= reaches ? 0 : below;
        std::size_t kept = 0;
        for (const Step step : steps) {
            steps[kept] = step;
            kept += std::size_t(reaches ? step.at < pivot : step.at > pivot);
        }
        steps.resize(kept);
    }
    return found;
}

// Without a ridge the sum is piecewise linear. Its slope starts at total − Σ high, and rises by high − low at a kink.
inline Interval quantile(const std::vector<Kink>& kinks, double total, double lows, double highs) {
    const bool from_left = total - lows >= highs - total;  // count from the nearer end, where the sums are small
    const double fall = from_left ? highs - total : total - lows;
    const double flat = 8 * EPS * (std::abs(fall) + std::abs(total));
    std::vector<Step> steps(kinks.size());
    for (std::size_t j = 0; j < kinks.size(); ++j) {
        steps[j] = {from_left ? kinks[j].at : -kinks[j].at, kinks[j].high - kinks[j].low};
    }
    const double least = fall <= flat ? -INF : place_of_level(steps, static_cast<long double>(fall) - flat, false);
    long double level = static_cast<long double>(fall) + flat;
    std::size_t kept = 0;
    for (const Step step : steps) {
        level -= step.height * double(step.at <= least);
        steps[kept] = step;
        kept += std::size_t(step.at > least);
    }
    steps.resize(kept);
    const double most = level < 0 && least > -INF ? least : place_of_level(std::move(steps), level, true);
    return from_left ? Interval{least, most} : Interval{-most, -least};
}

// With a ridge the slope is total − Σ clip((at − b) / ridge). A term's c falls from high at its start to low at its
// end.
class SmoothSlope {
   public:
    SmoothSlope(const std::vector<Kink>& kinks, double total) : kinks_(kinks), total_(total) {}

    // The first b at which the slope is at least 0, or above it if `strictly`.
    double zero(bool strictly) const {
        std::vector<double> breaks;
        for (const Kink& kink : kinks_) {
            for (const double place : {start(kink), end(kink)}) {
                if (std::isfinite(place)) breaks.push_back(place);
            }
        }
        double left = -INF;
        double right = INF;
        for (auto first = breaks.begin(), last = breaks.end(); first != last;) {
            const auto middle = first + (last - first) / 2;
            std::nth_element(first, middle, last);
            const double slope = right_of(*middle);
            if (strictly ? slope > 0 : slope >= 0) {
                right = *middle;
                last = middle;
            } else {
                left = *middle;
                first = middle + 1;
            }
        }
        return zero_between(left, right);
    }

    double right_of(double b) const {
        double sum = 0;
        for (const Kink& kink : kinks_) {
            const double steep = b < kink.at ? kink.high : kink.low;
            sum += kink.ridge > 0 ? clipped((kink.at - b) / kink.ridge, kink.low, kink.high) : steep;
        }
        return total_ - sum;
    }

   private:
    static double start(const Kink& kink) { return kink.at - kink.ridge * kink.high; }
    static double end(const Kink& kink) { return kink.at - kink.ridge * kink.low; }

    // The slope is linear between two breakpoints, and may jump at the second.
    double zero_between(double left, double right) const {
        const auto is_free = [&](const Kink& kink) { return start(kink) <= left && right <= end(kink); };
        const auto first = std::find_if(kinks_.begin(), kinks_.end(), is_free);
        if (first == kinks_.end()) return right;
        Sum excess;
        double rate = 0;
        excess.add(-total_);
        for (const Kink& kink : kinks_) {
            excess.add(is_free(kink)          ? (kink.at - first->at) / kink.ridge
                       : right <= start(kink) ? kink.high
                                              : kink.low);
            rate += is_free(kink) ? 1 / kink.ridge : 0.0;
        }
        return clipped(first->at + excess.value() / rate, left, right);
    }

    const std::vector<Kink>& kinks_;
    double total_;
};

// Both ends of the interval of b that minimises Σ loss(value + b) + total·b over group g.
//
// Hard terms leave a range for b, in which each keeps its finite bound. If they conflict, b breaks both equally.
inline Interval best_intercept(const Dual& dual, Index g, Input values) {
    std::vector<Kink> kinks;
    const auto [first, end] = dual.around(g);
    kinks.reserve(end - first);
    double least = -INF;
    double most = INF;
    double total = dual.totals[g];
    long double lows = 0;
    long double highs = 0;
    bool has_ridge = false;
    for (Index t = first; t < end; ++t) {
        const Term term = dual[t];
        if (term.group != g || term.is_empty()) continue;
        if (std::isnan(values[t])) return {values[t], values[t]};
        if (term.is_hard()) {
            least = term.high == INF ? std::max(least, -values[t]) : least;
            most = term.low == -INF ? std::min(most, -values[t]) : most;
            total -= term.softened().low;
            continue;
        }
        kinks.push_back({-values[t], term.low, term.high, term.ridge});
        lows += term.low;
        highs += term.high;
        has_ridge |= term.ridge > 0;
    }
    if (least >= most) return {(least + most) / 2, (least + most) / 2};
    if (least > -INF && total > double(highs)) return {least, least};
    if (most < INF && total < double(lows)) return {most, most};
    Interval best{-INF, INF};
    if (has_ridge) {
        const SmoothSlope slope(kinks, total);
        best.first = total >= double(highs) ? -INF : slope.zero(false);
        const bool is_inside = std::any_of(kinks.begin(), kinks.end(), [&](const Kink& kink) {
            return kink.ridge * kink.low < kink.at - best.first && kink.at - best.first < kink.ridge * kink.high;
        });
        best.second = is_inside ? best.first : std::max(best.first, slope.zero(true));
    } else if (!kinks.empty()) {
        best = quantile(kinks, total, double(lows), double(highs));
    }
    return {clipped(best.first, least, most), clipped(best.second, least, most)};
}

// `intervals` is duals × groups × 2.
inline void best_intercepts(const Duals& duals, Input values, Output intervals) {
    require_size(duals.size(), values);
    require_size(2 * duals.totals.size, intervals);
    double* out = intervals.data;
    for (Index k = 0; k < duals.count(); ++k) {
        const Dual dual = duals[k];
        for (Index g = 0; g < dual.groups(); ++g, out += 2)
            std::tie(out[0], out[1]) = best_intercept(dual, g, dual.own(values));
    }
}

}  // namespace svmqp
