// Tiles of a radial kernel on dense rows that lie in compact order, as order.hpp leaves them.
//
// The columns of a panel lie in a box. A row's distance from that box bounds its kernel values there, so a far row is
// skipped. A feature in which the columns agree, as most one-hot columns do, is taken once for the row. In float32 the
// others are centred on the box before they are rounded. In any other order the values are the same, and only slower.
#pragma once

#include <vector>

#include "tile.hpp"

namespace svmqp {

// The least and the largest value of each feature in some dense rows.
inline void enclose(const Rows& X, Indices rows, double* low, double* high) {
    std::copy_n(X[rows[0]].values, X.width, low);
    std::copy_n(X[rows[0]].values, X.width, high);
    for (const Index row : rows) {
        const double* values = X[row].values;
#pragma omp simd
        for (Index k = 0; k < X.width; ++k) {
            low[k] = smaller(low[k], values[k]);
            high[k] = larger(high[k], values[k]);
        }
    }
}

template <typename T>
class LocalTiles {
   public:
    LocalTiles(const Rows& A, const Rows& B, const Formula& formula)
        : A_(A),
          B_(B),
          formula_(formula),
          width_(A.width),
          low_(width_),
          high_(width_),
          lines_(width_ * PANEL<T>),
          centred_(width_ * TILE_ROWS) {}

    void take_rows(Indices rows) {
        const Index runs = rounded_up(rows.size, TILE_ROWS) / TILE_ROWS;
        rows_ = rows;
        boxes_.resize(2 * runs * width_);
        places_.assign(runs, -1);
        transposed_.clear();
        for (Index run = 0; run < runs; ++run) {
            enclose(A_, rows_of(run), &boxes_[2 * run * width_], &boxes_[(2 * run + 1) * width_]);
        }
    }

    void take_columns(Indices cols) {
        enclose(B_, cols, low_.data(), high_.data());
        cols_ = cols;
        is_filled_ = false;
    }

    // The exponents for the rows of the strip from `top` on, but for those whose every exponent is below −cutoff.
    // It returns the features that each took.
    template <int COUNT>
    Index fill(Index top, double cutoff, Tile<T>& tile) {
        const Formula formula = formula_;
        const bool squared = formula.pairing == Pairing::SQUARES;
        const Index run = top / TILE_ROWS;
        tile.count = 0;
        if (formula.gamma * (squared ? from_run<true>(run) : from_run<false>(run)) > cutoff) return 0;
        if (!is_filled_) fill_panel();
        squared ? from_rows<true>(run) : from_rows<false>(run);
        Index count = 0;
        for (Index i = 0, end = rows_of(run).size; i < end; ++i) {
            tile.rows[count] = top + i;
            count += Index(!(formula.gamma * least_[i] > cutoff));
        }
        for (Index kept = 0; kept < count; ++kept) {
            const Index i = tile.rows[kept] - top;
            by_differences<T, COUNT>(formula, lines_.data(), centred_.data() + i, TILE_ROWS, Index(varying_.size()),
                                     T(rest_[i]), &tile.values[kept * COUNT * LANES<T>]);
        }
        tile.count = count;
        return Index(varying_.size());
    }

   private:
    template <bool SQUARED, typename V>
    static V term(V difference) {
        return SQUARED ? difference * difference : absolute(difference);
    }

    Indices rows_of(Index run) const {
        return rows_.part(run * TILE_ROWS, std::min(TILE_ROWS, rows_.size - run * TILE_ROWS));
    }

    // Subtracting it would only add a rounding in float64.
    double centre(Index k) const { return std::is_same_v<T, double> ? 0.0 : low_[k] / 2 + high_[k] / 2; }

    void fill_panel() {
        varying_.clear();
        fixed_.clear();
        for (Index k = 0; k < width_; ++k) (low_[k] < high_[k] ? varying_ : fixed_).push_back(k);
        T* line = lines_.data();
        for (const Index k : varying_) {
            const double middle = centre(k);
            for (Index lane = 0; lane < cols_.size; ++lane) line[lane] = T(B_[cols_[lane]].values[k] - middle);
            line += PANEL<T>;
        }
        is_filled_ = true;
    }

    // The distance between the box of a run of rows and that of the columns.
    template <bool SQUARED>
    double from_run(Index run) const {
        constexpr Index STEP = LANES<double>;
        const double* low = &boxes_[2 * run * width_];
        const double* high = low + width_;
        Vec<double> sums{};
        Index k = 0;
        for (; k + STEP <= width_; k += STEP) {
            const Vec<double> apart = larger(load(&low_[k]) - load(high + k), load(low + k) - load(&high_[k]));
            sums += term<SQUARED>(larger(apart, Vec<double>{}));
        }
        double sum = total<double>(sums);
        for (; k < width_; ++k) sum += term<SQUARED>(larger(larger(low_[k] - high[k], low[k] - high_[k]), 0.0));
        return sum;
    }

    // For each row of a run: its distance in the fixed features, its least distance in all, and its varying values.
    template <bool SQUARED>
    void from_rows(Index run) {
        const double* values = transposed(run);
        const double* low = &boxes_[2 * run * width_];
        const double* high = low + width_;
        std::array<double, TILE_ROWS> sums{};
        for (const Index k : fixed_) {
            const double shared = low_[k];
            if (low[k] == shared && high[k] == shared) continue;
            const double* x = values + k * TILE_ROWS;
#pragma omp simd
            for (Index i = 0; i < TILE_ROWS; ++i) sums[i] += term<SQUARED>(x[i] - shared);
        }
        rest_ = sums;
        T* centred = centred_.data();
        for (const Index k : varying_) {
            const double* x = values + k * TILE_ROWS;
            const double first = low_[k];
            const double last = high_[k];
            const double middle = centre(k);
#pragma omp simd
            for (Index i = 0; i < TILE_ROWS; ++i) {
                sums[i] += term<SQUARED>(x[i] - smaller(larger(x[i], first), last));
                centred[i] = T(x[i] - middle);
            }
            centred += TILE_ROWS;
        }
        least_ = sums;
    }

    // A run's rows feature by feature, made when it is first near a panel.
    const double* transposed(Index run) {
        if (places_[run] < 0) {
            places_[run] = Index(transposed_.size());
            transposed_.resize(transposed_.size() + width_ * TILE_ROWS);
            double* out = &transposed_[places_[run]];
            for (const Index row : rows_of(run)) {
                const double* values = A_[row].values;
                for (Index k = 0; k < width_; ++k) out[k * TILE_ROWS] = values[k];
                ++out;
            }
        }
        return &transposed_[places_[run]];
    }

    const Rows& A_;
    const Rows& B_;
    Formula formula_;
    Index width_;

    Indices rows_;               // in runs of TILE_ROWS
    std::vector<double> boxes_;  // of each run
    std::vector<Index> places_;  // of each run in `transposed_`, or −1
    std::vector<double> transposed_;

    Indices cols_;
    std::vector<double> low_;
    std::vector<double> high_;
    bool is_filled_ = false;
    std::vector<Index> varying_;
    std::vector<Index> fixed_;
    Aligned<T> lines_;

    Aligned<T> centred_;
    std::array<double, TILE_ROWS> rest_;
    std::array<double, TILE_ROWS> least_;
};

}  // namespace svmqp
