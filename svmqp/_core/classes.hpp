// The step on one row's whole block of classes, for the problems that have all classes in one.
//
// A row has α_k ≥ 0 for each class but its own, and the coefficient −α_k in f_k and Σα in its own f. The slope of the
// dual in those coefficients is h: f, less 1 at the row's own class. Only the differences of h count.
#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <vector>

#include "linear.hpp"
#include "rows.hpp"
#include "terms.hpp"

namespace svmqp {

// Each α_k is at most the row's cap. If that `is_shared`, their sum is, and the own class holds what is left of it.
struct Blocks {
    Indices own;
    Input caps;
    Input rates;
    bool is_shared;
    Index classes;

    void check(Matrix<const double> values) const {
        require_size(values.rows, own, caps, rates);
        require(values.cols == classes, "a column for each class");
        require_within(own, 0, classes);
    }

    double others(Index i, const double* alpha) const {
        double sum = 0;
        for (Index k = 0; k < classes; ++k) sum += k == own[i] ? 0.0 : alpha[k];
        return sum;
    }

    // Whether the coefficient of class k can move both ways.
    bool is_free(Index i, Index k, const double* alpha) const {
        return is_shared ? alpha[k] > 0 : k == own[i] || (alpha[k] > 0 && alpha[k] < caps[i]);
    }
};

// The minimum of h·Δ + ‖Δ‖² / (2·rate) over the change Δ of a row's coefficients. There α_k = clip(a_k − level), where
// a = α + rate·h, and the level is that at which they add up to what the own class takes.
class BlockStep {
   public:
    explicit BlockStep(const Blocks& blocks) : blocks_(blocks), a_(blocks.classes), live_(blocks.classes) {}

    // A class with h = −∞ stays at 0. h is measured from that of a free class, whose digits a large rate would lose.
    void operator()(Index i, const double* alpha, const double* h, double* out) {
        const Index own = blocks_.own[i];
        const double cap = blocks_.caps[i];
        const double origin = blocks_.is_shared ? *std::max_element(h, h + blocks_.classes) : h[own];
        const double taken = blocks_.others(i, alpha) - blocks_.rates[i] * (h[own] - origin);
        count_ = 0;
        for (Index k = 0; k < blocks_.classes; ++k) {
            const double a = alpha[k] + blocks_.rates[i] * (h[k] - origin);
            out[k] = 0;
            if (k == own || !(a + taken > 0)) continue;
            a_[count_] = a;
            live_[count_++] = k;
        }
        double level = blocks_.is_shared ? level_for(taken, 1) : level_in_boxes(taken, cap);
        const bool is_capped = blocks_.is_shared && taken + level >= cap;
        if (is_capped) level = level_for(cap, 0);
        for (Index j = 0; j < count_; ++j) out[live_[j]] = clipped(a_[j] - level, 0.0, cap);
        if (blocks_.is_shared && !is_capped) out[own] = std::max(cap - blocks_.others(i, out), 0.0);
        if (is_capped && std::count(out, out + blocks_.classes, 0.0) == blocks_.classes - 1)
            *std::max_element(out, out + blocks_.classes) = cap;
    }

   private:
    // Σ max(a − level, 0) = sum + gain·level. The level rises until no more classes fall below it (Michelot, 1986).
    double level_for(double sum, double gain) const {
        double level = -INF;
        for (Index before = -1;;) {
            double total = 0;
            Index above = 0;
            for (Index j = 0; j < count_; ++j) {
                total += a_[j] > level ? a_[j] : 0.0;
                above += Index(a_[j] > level);
            }
            if (above == before || double(above) + gain == 0) return level;
            level = std::max(level, (total - sum) / (double(above) + gain));
            before = above;
        }
    }

    // Σ clip(a − level, 0, cap) = sum + level. It is linear between the nearest breakpoints on either side.
    double level_in_boxes(double sum, double cap) const {
        double left = -INF;
        double right = INF;
        for (Index j = 0; j < 2 * count_; ++j) {
            const double place = a_[j / 2] - double(j % 2) * cap;
            if (!(left < place && place < right)) continue;
            double excess = -sum - place;
            for (Index m = 0; m < count_; ++m) excess += clipped(a_[m] - place, 0.0, cap);
            (excess > 0 ? left : right) = place;
        }
        double total = -sum;
        double slope = 1;
        for (Index j = 0; j < count_; ++j) {
            const bool is_full = a_[j] - cap >= right;
            const bool is_free = !is_full && a_[j] > left;
            total += is_full ? cap : is_free ? a_[j] : 0.0;
            slope += double(is_free);
        }
        return clipped(total / slope, left, right);
    }

    const Blocks& blocks_;
    std::vector<double> a_;
    std::vector<Index> live_;
    Index count_ = 0;
};

// That step for each row, all from the same h.
inline void class_steps(Indices own, Input caps, Input rates, bool is_shared, Matrix<const double> alpha,
                        Matrix<const double> h, Matrix<double> out) {
    const Blocks blocks{own, caps, rates, is_shared, alpha.cols};
    for (const auto values : {alpha, h, Matrix<const double>{out.data, out.rows, out.cols}}) blocks.check(values);
    BlockStep step(blocks);
    for (Index i = 0; i < alpha.rows; ++i) step(i, alpha[i], h[i], out[i]);
}

// Steps that are taken one row at a time, each from the f that the last has left.
class Descent {
   public:
    Descent(const Blocks& blocks, Matrix<double> alpha)
        : order(alpha.rows), blocks_(blocks), alpha_(alpha), step_(blocks), h_(alpha.cols), next_(alpha.cols) {
        blocks.check({alpha.data, alpha.rows, alpha.cols});
        std::iota(order.begin(), order.end(), 0);
    }

    // Works out the step of row i from f(k), and returns its square over the rate, which is about twice its gain.
    template <typename Value>
    double propose(Index i, Value f) {
        for (Index k = 0; k < alpha_.cols; ++k) h_[k] = f(k) - double(k == blocks_.own[i]);
        step_(i, alpha_[i], h_.data(), next_.data());
        double square = 0;
        for (Index k = 0; k < alpha_.cols; ++k) square += change(i, k) * change(i, k);
        return square / blocks_.rates[i];
    }

    // Takes that step. add(k, c) must add c times the row to f_k.
    template <typename Add>
    void take(Index i, Add add) {
        double sum = 0;
        for (Index k = 0; k < alpha_.cols; ++k) {
            if (change(i, k) != 0) add(k, -change(i, k));
            sum += change(i, k);
            alpha_[i][k] = next_[k];
        }
        if (sum != 0) add(blocks_.own[i], sum);
    }

    std::vector<Index> order;
    std::uint64_t state = 1;

   private:
    double change(Index i, Index k) const { return k == blocks_.own[i] ? 0.0 : next_[k] - alpha_[i][k]; }

    const Blocks& blocks_;
    Matrix<double> alpha_;
    BlockStep step_;
    std::vector<double> h_;
    std::vector<double> next_;
};

// `count` passes in random orders, on the classes that are `live`. Z has the features, and row k of W is w_k.
//
// Rows that are nearly equal undo each other's steps, and are the last to settle. So those that have just gained far
// more than the mean get half a pass more to themselves.
inline void feature_passes(Indices own, Input caps, Input rates, bool is_shared, Matrix<double> alpha, const Rows& Z,
                           Span<const bool> live, Matrix<double> W, Index count) {
    constexpr double RESTLESS = 16;
    const Blocks blocks{own, caps, rates, is_shared, alpha.cols};
    require_size(alpha.rows * alpha.cols, live);
    require(Z.count == alpha.rows && W.rows == alpha.cols && W.cols == Z.width, "a w for each class");
    Descent descent(blocks, alpha);
    std::vector<double> gains(alpha.rows);
    std::vector<Index> restless;
    const auto visit = [&](Index i) {
        const auto f = [&](Index k) { return k == own[i] || live[i * alpha.cols + k] ? inner(Z[i], W[k]) : -INF; };
        gains[i] = descent.propose(i, f);
        descent.take(i, [&](Index k, double coef) { add_row(coef, Z[i], W[k]); });
    };
    for (Index pass = 0; pass < count; ++pass) {
        shuffle(descent.order, descent.state);
        std::for_each(descent.order.begin(), descent.order.end(), visit);
        const double mean = std::accumulate(gains.begin(), gains.end(), 0.0) / double(alpha.rows);
        restless.clear();
        std::copy_if(descent.order.begin(), descent.order.end(), std::back_inserter(restless),
                     [&](Index i) { return gains[i] > RESTLESS * mean; });
        for (std::size_t visits = 0; !restless.empty() && 2 * (visits += restless.size()) <= gains.size();) {
            shuffle(restless, descent.state);
            std::for_each(restless.begin(), restless.end(), visit);
        }
    }
}

// The same on a kernel matrix unit·K, from the values F. Here a step costs far more than a look at a row, so only those
// are taken that gain nearly the most, and a row that has nothing to gain is looked at less often.
//
// It ends when no step gains the share `enough` of the first best, or after so many `steps`. It returns their number.
inline Index kernel_passes(Indices own, Input caps, Input rates, bool is_shared, Matrix<double> alpha,
                           Matrix<const float> K, double unit, Matrix<const double> F, double enough, Index steps) {
    constexpr double NEARLY = 0.1;
    constexpr Index SHORT_PASSES = 8;  // between two over all the rows
    const Blocks blocks{own, caps, rates, is_shared, alpha.cols};
    blocks.check(F);
    require(K.rows == alpha.rows && K.cols == alpha.rows, "a kernel value for each pair of rows");
    Descent descent(blocks, alpha);
    const Index n = alpha.rows;
    std::vector<float> moved(alpha.cols * n);
    std::vector<Index> moving;
    Index taken = 0;
    const auto pass = [&](std::vector<Index>& rows, double least) {
        double best = 0;
        std::vector<Index> able;
        shuffle(rows, descent.state);
        for (const Index i : rows) {
            const double gain = descent.propose(i, [&](Index k) { return F[i][k] + moved[k * n + i]; });
            best = std::max(best, gain);
            if (gain > 0) able.push_back(i);
            if (!(gain > least)) continue;
            ++taken;
            descent.take(i, [&](Index k, double coef) { add_multiple(float(unit * coef), K[i], &moved[k * n], n); });
        }
        if (&rows != &moving) moving = able;
        return best;
    };
    double best = pass(descent.order, INF);
    const double first = best;
    for (Index turn = 1; taken < steps && best > 0; ++turn) {
        const bool is_whole = turn % SHORT_PASSES == 0 || !(best > enough * first) || turn < SHORT_PASSES;
        best = pass(is_whole ? descent.order : moving, NEARLY * best);
        if (is_whole && !(best > enough * first)) break;
        best = std::max(best, TINY);
    }
    return taken;
}

// The t at which slope + t·curvature − Σ U·(the coefficients after the steps from h + t·U, less those `now`) is 0, to
// the share `accuracy` of the slope. It is found as `step_length` in linear.hpp finds its own.
inline double class_step_length(Indices own, Input caps, Input rates, bool is_shared, Matrix<const double> alpha,
                                Matrix<const double> now, Matrix<const double> h, Matrix<const double> U, double slope,
                                double curvature, double accuracy) {
    const Blocks blocks{own, caps, rates, is_shared, alpha.cols};
    for (const auto values : {alpha, now, h, U}) blocks.check(values);
    BlockStep step(blocks);
    std::vector<double> moved(alpha.cols);
    std::vector<double> next(alpha.cols);
    return root_from_one(slope, accuracy, [&](double t) {
        double value = slope + t * curvature;
        double rise = curvature;
        for (Index i = 0; i < alpha.rows; ++i) {
            for (Index k = 0; k < alpha.cols; ++k) moved[k] = h[i][k] + t * U[i][k];
            step(i, alpha[i], moved.data(), next.data());
            double count = 0;
            double sum = 0;
            double squares = 0;
            for (Index k = 0; k < alpha.cols; ++k) {
                const double u = U[i][k] - U[i][own[i]];
                value += (next[k] - now[i][k]) * u;
                if (!blocks.is_free(i, k, next.data())) continue;
                count += 1;
                sum += u;
                squares += u * u;
            }
            rise += count > 1 ? rates[i] * std::max(squares - sum * sum / count, 0.0) : 0.0;
        }
        return std::pair{value, rise};
    });
}

}  // namespace svmqp
