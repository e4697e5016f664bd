// A few rows against a panel of columns: inner products or distances in the registers, and then `exp` or a power.
//
// A panel holds its columns feature by feature, and the row streams past it. So a pair of rows costs the values that
// one of them stores, for dense and sparse data alike. kernels/accuracy.py counts the roundings of this file.
#pragma once

#include <array>
#include <cstdint>

#include "rows.hpp"
#include "simd.hpp"

namespace svmqp {

enum class Pairing : std::uint8_t { INNER, SQUARES, ABSOLUTES };

// (γ·x·x′ + coef0)^degree for INNER, and otherwise exp(−γ·distance).
struct Formula {
    Pairing pairing = Pairing::INNER;
    double gamma = 1;
    int degree = 1;
    double coef0 = 0;
    bool expands = false;        // a squared distance is ‖x‖² + ‖x′‖² − 2x·x′, which skips zeros
    double expansion_limit = 0;  // but two close rows whose γ‖x‖² both pass this take differences
    bool minus_one = false;      // K − 1, with all its digits
    bool has_boxes = false;      // tiles are those of local.hpp

    bool takes_products() const { return pairing == Pairing::INNER || expands; }

    // Of a row in the exponent, before any product.
    double own_term(Row row) const { return expands ? -gamma * dot(row.values, row.values, row.length) : 0.0; }

    void require_fits(const Rows& A, const Rows& B) const {
        require(A.width == B.width, "rows of one width");
        require(takes_products() || !A.is_sparse(), "dense rows for differences");
        require(!expands || pairing == Pairing::SQUARES, "squares to expand");
        require(!has_boxes || !(takes_products() || minus_one || B.is_sparse()), "dense differences for local tiles");
    }
};

constexpr int TILE_REGISTERS = 8;   // sums in flight: two units for multiply-add, with a latency of four cycles
constexpr Index TILE_ROWS = 32;     // whose values stay in the first cache
constexpr double NEGLIGIBLE = -45;  // an exponent whose kernel value is far below any rounding

template <typename T>
constexpr Index PANEL = TILE_REGISTERS * LANES<T>;

// Up to PANEL rows of B. `lines` has one of that width for each feature, and a last one for their own terms.
template <typename T>
struct Panel {
    T* lines;
    const Rows& B;
    Indices cols;

    static Index size(const Rows& B) { return (B.width + 1) * PANEL<T>; }
    T* terms() const { return lines + B.width * PANEL<T>; }

    // For sparse rows the lines must be 0, as `clear` leaves them.
    void fill(const Formula& formula) const {
        const double gain = formula.pairing == Pairing::INNER ? formula.gamma : formula.expands ? 2 * formula.gamma : 1;
        const double coef0 = formula.pairing == Pairing::INNER ? formula.coef0 : 0.0;
        for (Index lane = 0; lane < cols.size; ++lane) {
            const Row row = B[cols[lane]];
            for (Index k = 0; k < row.length; ++k) lines[row.feature(k) * PANEL<T> + lane] = T(gain * row.values[k]);
            terms()[lane] = T(formula.own_term(row) + coef0);
        }
    }

    void clear() const {
        for (Index lane = 0; lane < cols.size && B.is_sparse(); ++lane) {
            const Row row = B[cols[lane]];
            for (Index k = 0; k < row.length; ++k) lines[row.features[k] * PANEL<T> + lane] = 0;
        }
    }
};

// A row in the tile's precision, with its own term, and as it was given.
template <typename T>
struct Streamed {
    RowOf<T> row;
    T term;
    Row given;
};

// Where two long rows are close, their expanded distance has cancelled.
template <typename T>
[[gnu::noinline]] void mend_close_pairs(const Formula& formula, const Panel<T>& panel, const Streamed<T>& x, T* tile) {
    for (Index lane = 0; lane < panel.cols.size; ++lane) {
        const double term = panel.terms()[lane];
        if (term < -formula.expansion_limit && !(tile[lane] <= NEGLIGIBLE + 1e-5 * (term + x.term))) {
            tile[lane] = T(-formula.gamma * distance(x.given, panel.B[panel.cols[lane]], true));
        }
    }
}

// The first COUNT registers of a line of the panel, each taking a step before any takes the next.
template <typename T, int COUNT>
struct Sums {
    std::array<Vec<T>, COUNT> values;

    template <typename Step>
    [[gnu::always_inline]] void each(Step step) {
#pragma GCC unroll 8
        for (int r = 0; r < COUNT; ++r) values[r] = step(values[r], r * LANES<T>);
    }

    [[gnu::always_inline]] void write(T* out) {
        each([&](Vec<T> sum, Index at) { return store(out + at, sum), sum; });
    }
};

// −γ·distance between the columns in `lines` and a row whose `length` values lie `stride` apart. `rest` is the distance
// in any other features.
template <typename T, int COUNT>
[[gnu::always_inline]] inline void by_differences(const Formula& formula, const T* line, const T* values, Index stride,
                                                  Index length, T rest, T* out) {
    Sums<T, COUNT> sums;
    sums.each([&](Vec<T>, Index) { return filled(rest); });
    if (formula.pairing == Pairing::SQUARES) {
        for (Index k = 0; k < length; ++k, line += PANEL<T>, values += stride) {
            sums.each([&](Vec<T> sum, Index at) {
                const Vec<T> difference = load(line + at) - *values;
                return multiply_add(difference, difference, sum);
            });
        }
    } else {
        for (Index k = 0; k < length; ++k, line += PANEL<T>, values += stride) {
            sums.each([&](Vec<T> sum, Index at) { return sum + absolute(load(line + at) - *values); });
        }
    }
    sums.each([&](Vec<T> sum, Index) { return sum * T(-formula.gamma); });
    sums.write(out);
}

// The base of the power or the exponent, between x and the first COUNT registers of the panel. Lanes past its columns
// hold finite values.
template <typename T, int COUNT>
[[gnu::always_inline]] inline void arguments(const Formula& formula, const Panel<T>& panel, const Streamed<T>& x,
                                             T* out) {
    if (!formula.takes_products()) {
        by_differences<T, COUNT>(formula, panel.lines, x.row.values, 1, x.row.length, 0, out);
        return;
    }
    Sums<T, COUNT> sums;
    sums.each([&](Vec<T>, Index at) { return load(panel.terms() + at) + x.term; });
    const auto add_products = [&](const T* line, T value) __attribute__((always_inline)) {
        sums.each([&](Vec<T> sum, Index at) { return multiply_add(load(line + at), filled(value), sum); });
    };
    if (x.row.features) {
        for (Index k = 0; k < x.row.length; ++k)
            add_products(panel.lines + x.row.features[k] * PANEL<T>, x.row.values[k]);
    } else {
        for (Index k = 0; k < x.row.length; ++k) add_products(panel.lines + k * PANEL<T>, x.row.values[k]);
    }
    sums.write(out);
    if (formula.expands && x.term < -formula.expansion_limit) mend_close_pairs(formula, panel, x, out);
}

// From arguments to kernel values, in place. It needs room for a whole multiple of EXP_REGISTERS.
template <typename T>
void finish(const Formula& formula, T* values, Index count) {
    if (formula.pairing != Pairing::INNER) {
        (formula.minus_one ? exponentiate<T, true> : exponentiate<T, false>)(values, count);
        return;
    }
    for (Index at = 0; at < count && formula.degree > 1; at += LANES<T>) {
        const Vec<T> base = load(values + at);
        Vec<T> power = base;
        for (int degree = 1; degree < formula.degree; ++degree) power *= base;
        store(values + at, power);
    }
}

// The kernel values of some rows against a panel: a line of COUNT registers for each of the `rows`.
template <typename T>
struct Tile {
    alignas(64) std::array<T, TILE_ROWS * PANEL<T>> values{};
    std::array<Index, TILE_ROWS> rows;
    Index count = 0;
};

// Calls `use` with the registers that a tile needs for so many columns, as a constant: a short panel costs less.
template <typename T, typename Use>
void with_registers(Index columns, Use use) {
    if (columns <= 2 * LANES<T>) {
        use(std::integral_constant<int, 2>{});
    } else if (columns <= 4 * LANES<T>) {
        use(std::integral_constant<int, 4>{});
    } else {
        use(std::integral_constant<int, TILE_REGISTERS>{});
    }
}

// Every value of K(A, B), for a strip of rows and one panel at a time.
template <typename T>
class PlainTiles {
   public:
    PlainTiles(const Rows& A, const Rows& B, const Formula& formula)
        : A_(A), formula_(formula), lines_(Panel<T>::size(B)), panel_{lines_.data(), B, {}} {}

    void take_rows(Indices rows) {
        Index length = 0;
        for (const Index row : rows) length += A_[row].length;
        if constexpr (!std::is_same_v<T, double>) copies_.resize(length);
        strip_.clear();
        T* copy = copies_.data();
        for (const Index number : rows) {
            const Row row = A_[number];
            if constexpr (std::is_same_v<T, double>) {
                strip_.push_back({row, formula_.own_term(row), row});
            } else {
                strip_.push_back({{copy, row.features, row.length}, T(formula_.own_term(row)), row});
                copy = std::transform(row.values, row.values + row.length, copy, [](double value) { return T(value); });
            }
        }
    }

    void take_columns(Indices cols) {
        panel_.clear();
        cols_.assign(cols.begin(), cols.end());  // it must outlast the sweep, for `clear`
        panel_.cols = Indices(cols_);
        panel_.fill(formula_);
    }

    // The arguments for the rows of the strip from `top` on. It returns the features that each took.
    template <int COUNT>
    Index fill(Index top, double /*cutoff*/, Tile<T>& tile) const {
        const Formula formula = formula_;
        const Panel<T> panel = panel_;
        const Index count = tile.count = std::min(TILE_ROWS, Index(strip_.size()) - top);
        for (Index i = 0; i < count; ++i) {
            tile.rows[i] = top + i;
            arguments<T, COUNT>(formula, panel, strip_[top + i], &tile.values[i * COUNT * LANES<T>]);
        }
        return strip_[top].row.length;
    }

   private:
    const Rows& A_;
    Formula formula_;
    Aligned<T> lines_;
    Panel<T> panel_;
    std::vector<Index> cols_;
    std::vector<Streamed<T>> strip_;
    std::vector<T> copies_;
};

}  // namespace svmqp
