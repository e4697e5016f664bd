// Follows an optimum through changes of class, on the tableau of sensitivity/tableau.py.
//
// A change of class exchanges a variable's input and output. The tableau is not rewritten: each exchange keeps its
// column, and is applied to a later column when that is needed. This is the simplex method's product form.
//
// The last variable of a group's basis cannot leave alone, since b would be undetermined. Then b jumps until another
// residual is 0, and the two variables change places in a pair of exchanges.
#pragma once

#include <vector>

#include "simd.hpp"
#include "terms.hpp"

namespace svmqp {

// `rates` are those of the outputs: of the coefficient in the basis, and of the residual outside it.
struct Moving {
    Output coef;
    Output residual;
    Output rates;
    Span<bool> is_basic;
};

class Exchanges {
   public:
    // `columns` has room for as many exchanges as may be made.
    Exchanges(const Dual& dual, Matrix<const double> responses, Input least_pivots, Moving point,
              Matrix<double> columns)
        : dual_(dual),
          responses_(responses),
          least_pivots_(least_pivots),
          point_(point),
          columns_(columns),
          is_out_(dual.size) {
        require_size(dual.size, least_pivots, point.coef, point.residual, point.rates, point.is_basic);
        require(responses.rows == dual.size && responses.cols == dual.size && columns.cols == dual.size,
                "a square tableau");
    }

    // Fills `times` and `coefs`, as `Tableau.follow` describes, and returns their number.
    Index follow(Indices leaving, double end, Input residual_noise, Input coef_noise, Output times,
                 Matrix<double> coefs) {
        require_within(leaving, 0, dual_.size);
        require_size(dual_.size, residual_noise, coef_noise);
        require(times.size >= 2 && coefs.rows == times.size && coefs.cols == dual_.size, "room for the knots");
        std::copy(point_.coef.begin(), point_.coef.end(), coefs[0]);
        Index knots = 1;
        if (!drive_out(leaving)) return knots;
        for (Index attempt = 0; attempt < TRIES * columns_.rows; ++attempt) {
            const auto [j, length] = next_event(end - times[knots - 1], residual_noise, coef_noise);
            if (length > 0) {
                times[knots] = j < 0 ? end : times[knots - 1] + length;
                move(length, coefs[knots]);
                for (const Index i : leaving) coefs[knots][i] = coefs[0][i] * (1 - times[knots]);
                ++knots;
            }
            if (j < 0 || !has_room() || knots == times.size || !change_class(j)) break;
        }
        return knots;
    }

   private:
    static constexpr double CANCELLED = 1e-11;  // of the sum that formed a pivot: a smaller one is rounding
    static constexpr Index TRIES = 16;          // for each exchange, since dependent variables are passed over

    struct Exchange {
        Index place;
        Index partner;
    };

    Index count() const { return Index(done_.size()); }
    bool has_room() const { return count() + 2 <= columns_.rows; }

    bool drive_out(Indices leaving) {
        for (const Index j : leaving) is_out_[j] = 1;
        for (const Index j : leaving) {
            if (!has_room()) return false;
            if (point_.is_basic[j]) {
                if (!leave(j, -point_.coef[j])) return false;
            } else if (point_.coef[j] != 0) {
                find_column(j);
                add_multiple(-point_.coef[j], columns_[count()], point_.rates.data, dual_.size);
            }
        }
        return true;
    }

    void move(double length, double* knot) const {
        double* const coef = point_.coef.data;
        double* const residual = point_.residual.data;
        const double* const rates = point_.rates.data;
        const auto* const is_basic = reinterpret_cast<const unsigned char*>(point_.is_basic.data);
#pragma omp simd
        for (Index i = 0; i < dual_.size; ++i) {
            const double change = length * rates[i];
            knot[i] = coef[i] += is_basic[i] != 0 ? change : 0.0;
            residual[i] += is_basic[i] != 0 ? 0.0 : change;
        }
    }

    bool change_class(Index j) {
        if (point_.is_basic[j]) {
            point_.coef[j] = point_.rates[j] > 0 ? dual_.high[j] : dual_.low[j];
            return leave(j, 0);
        }
        if (CANCELLED * find_column(j) + least_pivots_[j] < columns_[count()][j]) {
            record({j, j}, 0);
            point_.is_basic[j] = true;
            point_.residual[j] = 0;
        } else {
            point_.rates[j] = 0;
        }
        return true;
    }

    // Adds the multiple of a column that brings an output to `wanted`. That multiple is the new output.
    void apply(Index step, double* outputs, double wanted) const {
        const auto [place, partner] = done_[step];
        const double gain = (wanted - outputs[place]) / columns_[step][place];
        add_multiple(gain, columns_[step], outputs, dual_.size);
        outputs[place] = outputs[partner];
        outputs[partner] = gain;
    }

    // Puts the present outputs for a unit input of j in the next column. It returns the largest that j's own has been.
    double find_column(Index j) {
        double* column = columns_[count()];
        Index last = count() - 1;
        while (last >= 0 && done_[last].place != j) --last;
        if (last < 0) {
            std::copy_n(responses_[j], dual_.size, column);
        } else {
            std::fill_n(column, dual_.size, 0.0);
        }
        double largest = std::abs(column[j]);
        for (Index step = std::max<Index>(last, 0); step < count(); ++step) {
            apply(step, column, step == last ? 1.0 : 0.0);
            largest = std::max(largest, std::abs(column[j]));
        }
        return largest;
    }

    void record(Exchange exchange, double wanted) {
        done_.push_back(exchange);
        apply(count() - 1, point_.rates.data, wanted);
    }

    // Holds a variable of the basis, which then moves at the rate `wanted`. False if it cannot be held.
    bool leave(Index j, double wanted) {
        const Index group = dual_.group[j];
        point_.is_basic[j] = false;
        bool is_alone = group >= 0;
        for (Index i = 0; i < dual_.size && is_alone; ++i) is_alone = !point_.is_basic[i] || dual_.group[i] != group;
        if (!is_alone) {
            find_column(j);
            if (!(columns_[count()][j] > 0)) return false;
            record({j, j}, wanted);
            return true;
        }
        const double side = wanted < point_.rates[j] ? 1 : -1;
        Index heir = -1;
        for (Index i = 0; i < dual_.size; ++i) {
            const bool can_move = side > 0 ? point_.coef[i] < dual_.high[i] : point_.coef[i] > dual_.low[i];
            if (!can_move || i == j || dual_.group[i] != group || is_out_[i]) continue;
            if (heir < 0 || side * point_.residual[i] < side * point_.residual[heir]) heir = i;
        }
        if (heir < 0) return false;
        find_column(heir);
        const double jump = point_.residual[heir];
        for (Index i = 0; i < dual_.size; ++i) {
            columns_[count() + 1][i] = double(dual_.group[i] == group && i != j);
            point_.residual[i] -= dual_.group[i] == group ? jump : 0.0;
        }
        point_.is_basic[heir] = true;
        record({j, j}, wanted);
        record({heir, j}, 0);
        return true;
    }

    // The variable that first changes class, or −1, and when. In a tie it is the lowest, which prevents cycles.
    std::pair<Index, double> next_event(double left, Input residual_noise, Input coef_noise) const {
        Index first = -1;
        double soonest = left;
        for (Index j = 0; j < dual_.size; ++j) {
            const double rate = point_.rates[j];
            const double to_high = dual_.high[j] - point_.coef[j];
            const double to_low = point_.coef[j] - dual_.low[j];
            const bool is_basic = point_.is_basic[j];
            if (std::abs(rate) * left < (is_basic ? std::min(to_high, to_low) : 0.0)) continue;
            const double to_zero = (rate > 0 ? to_low : to_high) > 0 ? (rate > 0 ? -1 : 1) * point_.residual[j] : INF;
            const double room = !is_basic ? to_zero : rate > 0 ? to_high : to_low;
            const double noise = is_basic ? coef_noise[j] : residual_noise[j];
            if (!(std::abs(rate) * left > std::max(room, 0.0) + noise) || is_out_[j]) continue;
            const double when = room > noise ? room / std::abs(rate) : 0.0;
            if (when < soonest) {
                first = j;
                soonest = when;
            }
        }
        return {first, soonest};
    }

    Dual dual_;
    Matrix<const double> responses_;
    Input least_pivots_;
    Moving point_;
    Matrix<double> columns_;
    std::vector<Exchange> done_;
    std::vector<char> is_out_;
};

}  // namespace svmqp
