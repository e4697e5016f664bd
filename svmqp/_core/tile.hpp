// One row against a panel of columns: inner products or distances, and `exp` or a power, all in the registers.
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

    bool takes_products() const { return pairing == Pairing::INNER || expands; }

    // Of a row in the exponent, before any product.
    double own_term(Row row) const { return expands ? -gamma * dot(row.values, row.values, row.length) : 0.0; }

    void require_fits(const Rows& A, const Rows& B) const {
        require(A.width == B.width, "rows of one width");
        require(takes_products() || !A.is_sparse(), "dense rows for differences");
        require(!expands || pairing == Pairing::SQUARES, "squares to expand");
    }
};

constexpr int TILE_REGISTERS = 8;  // sums in flight: two units for multiply-add, with a latency of four cycles
constexpr int EXP_REGISTERS = REGISTER_BYTES == 64 ? 8 : 4;  // each needs three, of the 32 or 16 that there are
constexpr double NEGLIGIBLE = -45;                           // an exponent whose kernel value is far below any rounding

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

// The kernel between x and the first COUNT registers of the panel. Lanes past its columns hold finite values.
template <typename T, int COUNT>
[[gnu::always_inline]] inline std::array<Vec<T>, COUNT> tile(const Formula& formula, const Panel<T>& panel,
                                                             const Streamed<T>& x) {
    std::array<Vec<T>, COUNT> sums;
    const auto each = [&](auto step) __attribute__((always_inline)) {
#pragma GCC unroll 8
        for (int r = 0; r < COUNT; ++r) sums[r] = step(sums[r], r * LANES<T>);
    };
    each([&](Vec<T>, Index at) { return load(panel.terms() + at) + x.term; });
    const T* line = panel.lines;
    const T* values = x.row.values;
    const auto add_products = [&](T value) __attribute__((always_inline)) {
        each([&](Vec<T> sum, Index at) { return multiply_add(load(line + at), filled(value), sum); });
    };
    if (x.row.features) {
        for (Index k = 0; k < x.row.length; ++k) {
            line = panel.lines + x.row.features[k] * PANEL<T>;
            add_products(values[k]);
        }
    } else if (formula.takes_products()) {
        for (Index k = 0; k < x.row.length; ++k, line += PANEL<T>) add_products(values[k]);
    } else if (formula.pairing == Pairing::SQUARES) {
        for (Index k = 0; k < x.row.length; ++k, line += PANEL<T>) {
            each([&](Vec<T> sum, Index at) {
                const Vec<T> difference = load(line + at) - values[k];
                return multiply_add(difference, difference, sum);
            });
        }
    } else {
        for (Index k = 0; k < x.row.length; ++k, line += PANEL<T>) {
            each([&](Vec<T> sum, Index at) { return sum + absolute(load(line + at) - values[k]); });
        }
    }

    if (formula.pairing == Pairing::INNER) {
        const std::array<Vec<T>, COUNT> base = sums;
        for (int power = 1; power < formula.degree; ++power) {
            each([&](Vec<T> sum, Index at) { return sum * base[at / LANES<T>]; });
        }
        return sums;
    }
    if (!formula.expands) {
        each([&](Vec<T> sum, Index) { return sum * T(-formula.gamma); });
    } else if (x.term < -formula.expansion_limit) {
        std::array<T, COUNT * LANES<T>> spare;
        each([&](Vec<T> sum, Index at) { return store(spare.data() + at, sum), sum; });
        mend_close_pairs(formula, panel, x, spare.data());
        each([&](Vec<T>, Index at) { return load(spare.data() + at); });
    }
    std::array<Vec<T>, COUNT> found = sums;  // a copy, so that the sums need no address
    constexpr int GROUP = std::min(COUNT, EXP_REGISTERS);
    for (int first = 0; first < COUNT; first += GROUP) {
        (formula.minus_one ? exponentiate<T, true, GROUP> : exponentiate<T, false, GROUP>)(&found[first]);
    }
    return found;
}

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

// Writes the first `count` values of a tile.
template <typename T, std::size_t COUNT>
[[gnu::always_inline]] inline void store_tile(const std::array<Vec<T>, COUNT>& values, T* out, Index count) {
    std::array<T, COUNT * LANES<T>> spare;
    T* target = count == Index(spare.size()) ? out : spare.data();
#pragma GCC unroll 8
    for (std::size_t r = 0; r < COUNT; ++r) store(target + r * LANES<T>, values[r]);
    if (target != out) std::copy_n(target, count, out);
}

}  // namespace svmqp
