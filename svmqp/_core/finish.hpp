// The last phase of SMO on a small dual: the active-set method, with RᵀR = H + σAᵀA on the free variables.
//
// It takes the ordinary cases only. Where it cycles or runs out of room it says so.
#pragma once

#include <vector>

#include "factor.hpp"
#include "small_dual.hpp"

namespace svmqp {

constexpr double TYPICAL_ROUNDINGS = 4;  // of a gradient, in units of ε·Σ|terms|

class Finish {
   public:
    Finish(SmallPoint& point, Factor factor)
        : point_(point),
          dual_(point.dual),
          factor_(factor),
          is_member_(dual_.size),
          step_(factor.capacity() + 1),
          block_((factor.capacity() + Factor::BLOCK) * Factor::BLOCK) {
        for (const double value : point.diagonal) penalty_ += std::abs(value) / double(dual_.size);
        if (penalty_ == 0) penalty_ = 1;
    }

    // Pivots until no variable can descend by more than rounding. False if that was not reached.
    bool run() {
        std::vector<double> change;
        while (point_.find_violations(TYPICAL_ROUNDINGS)) {
            change = point_.coef;
            if (!admit_all([&](Index j) { return dual_[j].is_free(point_.coef[j]); })) return false;
            if (!admit_all([&](Index j) { return point_.violates[j] != 0; })) return false;
            descend();
            entries_ += double(dual_.size * (factor_.size() + ROUND_ENTRIES));
            bool moved = false;
            for (Index j = 0; j < dual_.size; ++j) {
                change[j] = point_.coef[j] - change[j];
                point_.gradient[j] += dual_.ridge[j] * change[j];
                moved |= std::abs(change[j]) > 4 * EPS * std::abs(point_.coef[j]);
            }
            point_.columns.add_product(change, point_.gradient);
            if (!moved || entries_ > MOST_ENTRIES) return false;
        }
        return true;
    }

   private:
    static constexpr double DEPENDENT = 1e-10;      // of a diagonal entry: a smaller pivot may be rounding
    static constexpr double RESOLUTION = 16 * EPS;  // and one below this is rounding in any basis
    static constexpr double MOST_ENTRIES = 5e8;     // that it may read: a tenth of a second or two
    static constexpr Index ROUND_ENTRIES = 50;      // what a round costs for each variable, beside its columns

    double entry(const double* column, Index i, Index j) const {
        const bool shares_group = dual_.group[j] >= 0 && dual_.group[i] == dual_.group[j];
        return column[i] + (shares_group ? penalty_ : 0.0) + (i == j ? dual_.ridge[j] : 0.0);
    }

    // In blocks until one has a dependent variable, and from there one at a time.
    template <typename Test>
    bool admit_all(Test is_wanted) {
        std::vector<Index> entering;
        for (Index j = 0; j < dual_.size; ++j) {
            if (!is_member_[j] && is_wanted(j)) entering.push_back(j);
        }
        Indices left(entering);
        while (left.size >= Factor::BLOCK / 2 && factor_.size() + Factor::BLOCK <= factor_.capacity()) {
            const Index count = std::min(left.size, Factor::BLOCK);
            const Index added = admit_block(left.part(0, count));
            left = left.part(added, left.size - added);
            if (added < count) break;
        }
        return std::all_of(left.begin(), left.end(), [&](Index j) { return admit(j) && entries_ <= MOST_ENTRIES; });
    }

    Index admit_block(Indices entering) {
        const Index size = factor_.size();
        members_.insert(members_.end(), entering.begin(), entering.end());
        const Matrix<double> G{block_.data(), Index(members_.size()), Factor::BLOCK};
        std::fill_n(G.data, G.rows * G.cols, 0.0);
        for (Index a = 0; a < entering.size; ++a) {
            const double* column = point_.columns(entering[a]);
            for (Index i = 0; i < G.rows; ++i) G[i][a] = entry(column, members_[i], entering[a]);
        }
        const Index added = factor_.append_block(G, entering.size, DEPENDENT);
        members_.resize(size + added);
        for (Index a = 0; a < added; ++a) is_member_[entering[a]] = 1;
        entries_ += 2 * double(size * size);
        return added;
    }

    // If j depends on the basis, it first goes downhill where nothing curves. False if the factor is full.
    bool admit(Index j) {
        const double* column = point_.columns(j);
        const double diagonal = entry(column, j, j);
        while (factor_.size() < factor_.capacity()) {
            const Index size = factor_.size();
            entries_ += double((size + ROUND_ENTRIES) * (size + ROUND_ENTRIES)) / 2;
            for (Index i = 0; i < size; ++i) step_[i] = entry(column, members_[i], j);
            factor_.solve_transposed(step_.data());
            const double pivot = diagonal - dot(step_.data(), step_.data(), size);
            if (!(pivot > DEPENDENT * std::abs(diagonal))) {
                const std::vector<double> above(step_.begin(), step_.begin() + size);
                const Index blocker = slide(j, std::max(pivot, RESOLUTION * std::abs(diagonal)));
                if (0 <= blocker && blocker < size) {
                    remove(blocker);
                    continue;
                }
                if (blocker == size || !(pivot > RESOLUTION * std::abs(diagonal))) return true;
                std::copy(above.begin(), above.end(), step_.begin());
            }
            factor_.append(step_.data(), pivot);
            members_.push_back(j);
            is_member_[j] = 1;
            return true;
        }
        return false;
    }

    // Moves j with the basis along the line on which their rows cancel. It returns the place that a bound stops.
    Index slide(Index j, double curvature) {
        const Index size = factor_.size();
        factor_.solve(step_.data());
        step_[size] = -1;
        members_.push_back(j);
        double slope = 0;
        for (Index i = 0; i <= size; ++i) slope += step_[i] * point_.residual[members_[i]];
        for (Index i = 0; i <= size && slope > 0; ++i) step_[i] = -step_[i];
        const Index blocker = advance(std::abs(slope) / curvature).second;
        members_.pop_back();
        return blocker;
    }

    // Newton steps, dropping each variable that meets a bound, until one is taken in full.
    void descend() {
        std::array<double, MOST_GROUPS> missing{};
        std::array<std::vector<double>, MOST_GROUPS> normals;
        for (Index g = 0; g < dual_.groups(); ++g) missing[g] = dual_.missing(g, point_.coef).value();
        for (double left = 1; factor_.size() > 0;) {
            const Index size = factor_.size();
            entries_ += double(size * size);
            for (Index i = 0; i < size; ++i) step_[i] = -left * point_.residual[members_[i]];
            factor_.solve_transposed(step_.data());
            for (Index g = 0; g < MOST_GROUPS; ++g) {
                normals[g].resize(size);
                for (Index i = 0; i < size; ++i) normals[g][i] = double(dual_.group[members_[i]] == g);
                if (g < dual_.groups()) factor_.solve_transposed(normals[g].data());
            }
            keep_totals(normals[0].data(), normals[1].data(), left * missing[0], left * missing[1]);
            factor_.solve(step_.data());
            const auto [length, blocker] = advance(1);
            if (blocker < 0) break;
            left *= 1 - length;
            remove(blocker);
        }
    }

    // Adds the multiples of two normals that give the step these inner products with them.
    void keep_totals(const double* first, const double* second, double first_total, double second_total) {
        const Index size = factor_.size();
        const auto square = [&](const double* normal) {
            return dot(normal, normal, size) > 0 ? dot(normal, normal, size) : 1.0;
        };
        const double a = square(first);
        const double b = dot(first, second, size);
        const double c = square(second);
        for (int pass = 0; pass < 2; ++pass) {  // the second removes the rounding of the first
            const double u = first_total - dot(first, step_.data(), size);
            const double v = second_total - dot(second, step_.data(), size);
            add_multiple((c * u - b * v) / (a * c - b * b), first, step_.data(), size);
            add_multiple((a * v - b * u) / (a * c - b * b), second, step_.data(), size);
        }
    }

    // Moves the members by up to `length` steps. It returns the length taken, and the place that a bound stopped or −1.
    std::pair<double, Index> advance(double length) {
        const auto bound = [&](Index i) { return step_[i] > 0 ? dual_.high[members_[i]] : dual_.low[members_[i]]; };
        Index blocker = -1;
        for (Index i = 0; i < Index(members_.size()); ++i) {
            const double reach = (bound(i) - point_.coef[members_[i]]) / step_[i];
            if (step_[i] != 0 && reach <= length) {
                length = reach;
                blocker = i;
            }
        }
        for (Index i = 0; i < Index(members_.size()); ++i) {
            const Index j = members_[i];
            point_.coef[j] =
                i == blocker ? bound(i) : clipped(point_.coef[j] + length * step_[i], dual_.low[j], dual_.high[j]);
        }
        return {length, blocker};
    }

    void remove(Index place) {
        factor_.remove(place);
        is_member_[members_[place]] = 0;
        members_.erase(members_.begin() + place);
    }

    SmallPoint& point_;
    const Dual& dual_;
    Factor factor_;
    std::vector<Index> members_;
    std::vector<char> is_member_;
    std::vector<double> step_;
    Aligned<double> block_;
    double penalty_ = 0;  // σ
    double entries_ = 0;
};

}  // namespace svmqp
