// Sequential minimal optimisation of one dense subproblem, with the second-order choice of Fan, Chen and Lin (2005).
#pragma once

#include <vector>

#include "simd.hpp"

namespace svmqp {

constexpr Index PADDING = 16;  // finite values after a column, so that a register may be loaded from any place in it

// min ½dᵀHd + gradientᵀd with down ≤ d ≤ up, and Σd = 0 between consecutive `group_starts`. The variables before the
// first group may move alone. H is a matrix of columns plus diag(ridge), and `diagonal` is that of the sum.
struct Subproblem {
    Input diagonal;
    Input ridge;
    Input down;
    Input up;
    Indices group_starts;
};

// An update raises i and lowers j. Either is −1 if the other moves alone.
template <typename T, typename Columns>
class Smo {
   public:
    Smo(const Subproblem& problem, Columns& column, Output gradient, Output step)
        : problem_(problem),
          column_(column),
          step_(step),
          capacity_(rounded_up(step.size, WIDTH) + (problem.group_starts.size + 1) * WIDTH),
          room_(5 * capacity_),
          gradient_(room_.data()),
          not_up_(gradient_ + capacity_),
          not_low_(not_up_ + capacity_),
          diagonal_(not_low_ + capacity_),
          numbers_(diagonal_ + capacity_),
          places_(step.size),
          result_(gradient) {
        std::fill_n(not_up_, 2 * capacity_, FAR);
        std::fill(step.begin(), step.end(), 0.0);
        double largest = 0;
        Index first = 0;
        Index at = 0;
        for (Index g = 0; g < problem.group_starts.size; ++g) {
            const Index end = problem.group_starts[g];
            if (end > first) groups_.push_back({at, at + rounded_up(end - first, WIDTH), first - at, g == 0});
            for (Index k = first; k < end; ++k) {
                const Index place = places_[k] = at + k - first;
                gradient_[place] = T(gradient[k]);
                diagonal_[place] = T(problem.diagonal[k]);
                numbers_[place] = T(k);
                mark(k);
                largest = std::max(largest, std::abs(problem.diagonal[k]));
            }
            at += rounded_up(end - first, WIDTH);
            first = end;
        }
        least_curvature_ = (largest > 0 ? largest : 1.0) * (std::is_same_v<T, float> ? 1e-7 : 1e-15);
    }

    // Until no violation is above `accuracy`. It counts the updates, and leaves the gradient at the end of the step.
    Index run(double accuracy, Index most) {
        Index count = 0;
        for (Update last{column_(0), column_(0), 0, 0};; ++count) {
            const Choice choice = apply_and_choose(last);
            if (!(choice.violation > accuracy) || count == most || !update(choice, last)) break;
        }
        for (Index k = 0; k < step_.size; ++k) result_[k] = gradient_[places_[k]];
        return count;
    }

   private:
    static constexpr Index WIDTH = LANES<T>;
    static constexpr T FAR = T(1e30);  // added to the gradient of a variable that cannot move that way

    // Each has whole registers of its own. `offset` leads from a place there to the variable.
    struct Group {
        Index first;
        Index end;
        Index offset;
        bool has_no_total;
    };

    struct Update {
        const T* raised;
        const T* lowered;
        T rise;
        T fall;
    };

    struct Choice {
        const Group* group = nullptr;
        Index i = -1;
        double descent = 0;  // of i
        double violation = -INF;
    };

    void mark(Index k) {
        not_up_[places_[k]] = step_[k] >= problem_.up[k] ? FAR : 0;
        not_low_[places_[k]] = step_[k] <= problem_.down[k] ? FAR : 0;
    }

    static Index number_of_best(Vec<T> values, Vec<T> numbers, T best) {
        return Index(highest<T>(values < best ? filled(T(-1)) : numbers));
    }

    // The group with the largest violation after the last update, and its steepest variable that can rise.
    Choice apply_and_choose(const Update last) {
        Choice choice;
        for (const Group& group : groups_) {
            Vec<T> rising = filled(-FAR / 2);
            Vec<T> falling = rising;
            Vec<T> numbers = filled(T(-1));
            const T* raised = last.raised + group.offset;
            const T* lowered = last.lowered + group.offset;
            T* const gradient = gradient_;
            const Index stride = capacity_;
            for (Index at = group.first, end = group.end; at < end; at += WIDTH) {
                Vec<T> value = multiply_add(load(raised + at), filled(last.rise), load(gradient + at));
                value = multiply_add(load(lowered + at), filled(-last.fall), value);
                store(gradient + at, value);
                const Vec<T> descent = -value - load(gradient + stride + at);
                numbers = descent > rising ? load(gradient + 4 * stride + at) : numbers;
                rising = larger(descent, rising);
                falling = larger(value - load(gradient + 2 * stride + at), falling);
            }
            const T up = highest<T>(rising);
            const T down = highest<T>(falling);
            const double violation = group.has_no_total ? std::max(up, down) : double(up) + down;
            if (violation > choice.violation) {
                const Index i = group.has_no_total && down > up ? -1 : number_of_best(rising, numbers, up);
                choice = {&group, i, i < 0 ? 0.0 : up, violation};
            }
        }
        return choice;
    }

    // The variable that can fall with which i gains the most, and that gain.
    std::pair<Index, double> partner(const Choice& choice, const T* column) const {
        const T own = choice.i < 0 ? 0 : T(problem_.diagonal[choice.i]);
        const Vec<T> weight = filled(T(choice.i < 0 ? 0 : -2));
        const Vec<T> least = filled(T(least_curvature_));
        Vec<T> gains{};
        Vec<T> numbers = filled(T(-1));
        column += choice.group->offset;
        for (Index at = choice.group->first; at < choice.group->end; at += WIDTH) {
            const Vec<T> excess = larger(load(gradient_ + at) - load(not_low_ + at) + T(choice.descent), Vec<T>{});
            const Vec<T> curvature = multiply_add(load(column + at), weight, load(diagonal_ + at) + own);
            const Vec<T> gain = excess * excess / larger(curvature, least);
            numbers = gain > gains ? load(numbers_ + at) : numbers;
            gains = larger(gain, gains);
        }
        const T best = highest<T>(gains);
        return {number_of_best(gains, numbers, best), best};
    }

    // False if no pair gains anything.
    bool update(const Choice& choice, Update& done) {
        const Index i = choice.i;
        const T* raised = column_(std::max<Index>(i, 0));
        const double own = i < 0 ? 0.0 : problem_.diagonal[i];
        auto [j, gain] = partner(choice, raised);
        const double gain_alone = choice.descent * choice.descent / std::max(own, least_curvature_);
        if (choice.group->has_no_total && i >= 0 && gain_alone >= gain) {
            j = -1;
        } else if (!(gain > 0)) {
            return false;
        }
        const double room_up = i < 0 ? INF : problem_.up[i] - step_[i];
        const double room_down = j < 0 ? INF : step_[j] - problem_.down[j];
        const double descent = choice.descent + (j < 0 ? 0.0 : gradient_[places_[j]]);
        const double curvature = own + (j < 0 ? 0.0 : problem_.diagonal[j] - (i < 0 ? 0.0 : 2.0 * raised[j]));
        const double length = std::min({descent / std::max(curvature, least_curvature_), room_up, room_down});
        if (i >= 0) move(i, length, length >= room_up ? problem_.up[i] : step_[i] + length);
        if (j >= 0) move(j, -length, length >= room_down ? problem_.down[j] : step_[j] - length);
        done = {raised, j < 0 ? raised : column_(j), T(i < 0 ? 0 : length), T(j < 0 ? 0 : length)};
        return true;
    }

    void move(Index k, double change, double end) {
        if (!problem_.ridge.empty()) gradient_[places_[k]] += T(problem_.ridge[k] * change);
        step_[k] = end;
        mark(k);
    }

    const Subproblem& problem_;
    Columns& column_;
    Output step_;
    Index capacity_;
    Aligned<T> room_;
    T* gradient_;
    T* not_up_;
    T* not_low_;
    T* diagonal_;
    T* numbers_;
    std::vector<Index> places_;
    Output result_;
    std::vector<Group> groups_;
    double least_curvature_ = 0;  // anything less is rounding
};

// On a whole matrix H, which has PADDING more columns than rows.
template <typename T>
Index smo(Matrix<const T> H, Output gradient, Input down, Input up, Indices group_starts, double accuracy, Index most,
          Output step) {
    require(H.rows > 0 && H.cols >= H.rows + PADDING, "a padded matrix");
    require_size(H.rows, gradient, down, up, step);
    const bool covers = !group_starts.empty() && group_starts[0] >= 0 && group_starts[group_starts.size - 1] == H.rows;
    require(covers && std::is_sorted(group_starts.begin(), group_starts.end()), "groups that end with the variables");
    std::vector<double> diagonal(H.rows);
    for (Index k = 0; k < H.rows; ++k) diagonal[k] = H[k][k];
    auto column = [&](Index k) { return H[k]; };
    const Subproblem problem{diagonal, {}, down, up, group_starts};
    return Smo<T, decltype(column)>(problem, column, gradient, step).run(accuracy, most);
}

}  // namespace svmqp
