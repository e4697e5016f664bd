// A dual that is small enough for every column of its matrix to be kept, and a point of it.
#pragma once

#include <array>
#include <numeric>
#include <optional>
#include <vector>

#include "duplicates.hpp"
#include "smo.hpp"
#include "stored.hpp"
#include "sweeps.hpp"

namespace svmqp {

constexpr Index MOST_GROUPS = 2;

// A Gram matrix: the stored `K` if there are no `rows`, and otherwise those under the formula.
struct Source {
    Matrix<const double> K;
    const Rows* rows = nullptr;
    Formula formula;
    Input diagonal;
    Input magnitudes;
};

// One variable for each set of duplicate terms, in the order of their groups.
class Variables {
   public:
    Variables(const Dual& terms, Indices term_rows, bool has_repeats)
        : terms_(terms), places_(terms.size), shares_(terms.size) {
        std::vector<Index> sets(terms.size);
        std::iota(sets.begin(), sets.end(), 0);
        std::vector<Index> variable_of(has_repeats ? number_duplicates(terms, term_rows, sets) : terms.size, -1);
        for (Index g = -1; g < terms.groups(); ++g) {
            for (Index t = 0; t < terms.size; ++t) {
                if (terms.group[t] != g || terms[t].is_empty() || variable_of[sets[t]] >= 0) continue;
                variable_of[sets[t]] = Index(rows.size());
                rows.push_back(term_rows[t]);
                linear_.push_back(terms.linear[t]);
                group_.push_back(g);
            }
            group_starts.push_back(Index(rows.size()));
        }
        for (Index t = 0; t < terms.size; ++t) places_[t] = variable_of[sets[t]];
        for (auto* values : {&low_, &high_, &ridge_}) values->resize(rows.size());
        merge_duplicates(terms, places_, low_, high_, ridge_, shares_);
        dual = {
            0,           Index(rows.size()), linear_.data(), low_.data(), high_.data(), ridge_.data(), group_.data(),
            terms.totals};
        lines = places_;
        for (Index t = 0; t < terms.size; ++t) {
            if (places_[t] >= 0) continue;
            lines[t] = Index(rows.size());
            rows.push_back(term_rows[t]);
        }
    }

    std::vector<double> merged(Input coef) const {
        std::vector<double> sums(dual.size);
        for (Index t = 0; t < terms_.size; ++t) {
            if (places_[t] >= 0) sums[places_[t]] += coef[t];
        }
        return sums;
    }

    void split(Input coef, Output out) { split_duplicates(terms_, dual, places_, shares_, coef, out); }

    Dual dual;
    std::vector<Index> rows;   // of the variables, and then of the empty terms, which need only a score
    std::vector<Index> lines;  // each term's place in `rows`
    std::vector<Index> group_starts;

   private:
    Dual terms_;
    std::vector<Index> places_;
    std::vector<double> shares_;
    std::vector<double> linear_;
    std::vector<double> low_;
    std::vector<double> high_;
    std::vector<double> ridge_;
    std::vector<Index> group_;
};

// The columns of K on some rows, each computed when it is first asked for. Most never are.
class LazyColumns {
   public:
    static Index width(Index size) { return rounded_up(size, 8) + PADDING; }

    LazyColumns(const Source& source, Indices rows, double* room)
        : source_(source), rows_(rows), next_(room), columns_(rows.size) {
        const Index half = rows.size / 2;
        const bool is_doubled = rows.size == 2 * half && std::equal(rows.data, rows.data + half, rows.data + half);
        period_ = is_doubled ? half : rows.size;
        if (source.rows) panels_.emplace(*source.rows, rows.part(0, period_), source.formula);
    }

    const double* operator()(Index j) { return columns_[j] ? columns_[j] : fetch(j); }

    // out += K·coef, where entry j of `coef` is that of column `column_of(j)`.
    template <typename Column>
    void add_product(Input coef, Output out, Column column_of) {
        std::vector<const double*> lines;
        std::vector<double> gains;
        for (Index j = 0; j < coef.size; ++j) {
            if (coef[j] == 0) continue;
            lines.push_back((*this)(column_of(j)));
            gains.push_back(coef[j]);
        }
        add_runs(out, Index(lines.size()), [&](Index first, Index count, Output run) {
            add_lines([&](Index j) { return lines[first + j]; }, &gains[first], count, run);
        });
    }

    void add_product(Input coef, Output out) {
        add_product(coef, out, [](Index j) { return j; });
    }

    Index computed = 0;  // kernel values

   private:
    [[gnu::noinline]] const double* fetch(Index j) {
        double* column = next_;
        next_ += width(rows_.size);
        if (panels_) {
            panels_->values((*source_.rows)[rows_[j]], column);
            computed += period_;
        } else {
            const double* line = source_.K[rows_[j]];
            for (Index i = 0; i < period_; ++i) column[i] = line[rows_[i]];
        }
        std::fill(column + rows_.size, next_, 0.0);
        std::copy_n(column, rows_.size - period_, column + period_);
        for (Index same = j % period_; same < rows_.size; same += period_) columns_[same] = column;
        return column;
    }

    const Source& source_;
    Indices rows_;
    Index period_;  // a regression has all its rows twice
    double* next_;
    std::vector<const double*> columns_;
    std::optional<KeptPanels> panels_;
};

// `gradient` is (K + diag(ridge))·c + p.
struct SmallPoint {
    const Dual& dual;
    LazyColumns& columns;
    std::vector<double> diagonal;  // with the ridge
    std::vector<double> magnitudes;
    std::vector<double> coef;
    std::vector<double> gradient;
    std::vector<double> residual;
    std::vector<char> violates;
    std::vector<double> product;  // K·c for each row of the columns, as of the last fresh gradient

    void compute_gradient() {
        std::fill(product.begin(), product.end(), 0.0);
        columns.add_product(coef, product);
        for (Index j = 0; j < dual.size; ++j) gradient[j] = product[j] + (dual.linear[j] + dual.ridge[j] * coef[j]);
    }

    // The multiplier of a group's total that fits the classes of c: the mean over its free variables, if it has any.
    double multiplier(Index g) const {
        double least = -INF;
        double most = INF;
        double sum = 0;
        double free = 0;
        for (Index j = 0; j < dual.size; ++j) {
            if (!((coef[j] < dual.high[j]) & (coef[j] > dual.low[j]) & (dual.group[j] == g))) continue;
            sum -= gradient[j];
            free += 1;
        }
        if (free > 0) return sum / free;
        for (Index j = 0; j < dual.size; ++j) {
            if (dual.group[j] != g) continue;
            least = std::max(least, coef[j] < dual.high[j] ? -gradient[j] : -INF);
            most = std::min(most, coef[j] > dual.low[j] ? -gradient[j] : INF);
        }
        if (least == -INF) return most == INF ? 0.0 : most;
        return most == INF ? least : (least + most) / 2;
    }

    // Sets the residuals, marks those that break their condition by so many roundings, and says whether any does.
    bool find_violations(double roundings) {
        std::array<double, MOST_GROUPS + 1> levels{};
        for (Index g = 0; g < dual.groups(); ++g) levels[g + 1] = multiplier(g);
        double mass = 0;
        double weight = 0;
        for (Index j = 0; j < dual.size; ++j) {
            mass += std::abs(coef[j]) * magnitudes[j];
            weight += std::abs(coef[j]);
        }
        const double typical = weight > 0 ? mass / weight : 0.0;
        bool any = false;
        for (Index j = 0; j < dual.size; ++j) {
            const double level = levels[dual.group[j] + 1];
            const double value = residual[j] = gradient[j] + level;
            const double allowed =
                roundings * EPS * (mass * (magnitudes[j] + typical) + std::abs(dual.linear[j]) + std::abs(level));
            const bool can_fall = (value > allowed) & (coef[j] > dual.low[j]);
            const bool can_rise = (value < -allowed) & (coef[j] < dual.high[j]);
            const bool is_broken = can_fall | can_rise | !std::isfinite(value);
            violates[j] = char(is_broken);
            any |= is_broken;
        }
        return any;
    }
};

}  // namespace svmqp
