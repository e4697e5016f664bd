// Blocks of a kernel matrix and its products with vectors, a tile at a time.
#pragma once

#include <vector>

#include "tile.hpp"

namespace svmqp {

// K(A, B) under a formula. One thread uses it for any number of sweeps.
template <typename T>
class Sweeper {
   public:
    Sweeper(const Rows& A, const Rows& B, const Formula& formula)
        : A_(A), B_(B), formula_(formula), lines_(Panel<T>::size(B)) {
        formula.require_fits(A, B);
    }

    void block(Indices rows, Indices cols, Matrix<T> out) {
        require(out.rows == rows.size && out.cols == cols.size, "room for the block");
        sweep(
            rows, cols, [](Index, Index) {},
            [&](const auto& values, Index row, Index first, Index count) {
                store_tile(values, out[row] + first, count);
            },
            [](Index, Index) {});
    }

    // out += K[rows, cols]·coef. A term passes through a product, at most 7 sums of registers, a tree of at most 3
    // levels, and a sum for each panel. With `row_coef`, also col_sums += row_coef·K[rows, cols].
    void product(Indices rows, Indices cols, Input coef, Output out, Input row_coef = {}, Output col_sums = {}) {
        require_size(cols.size, coef);
        require_size(rows.size, out);
        require(row_coef.empty() || (row_coef.size == rows.size && col_sums.size == cols.size), "room for the sums");
        alignas(64) std::array<T, PANEL<T>> weights;
        alignas(64) std::array<T, PANEL<T>> mirrored;
        sweep(
            rows, cols,
            [&](Index first, Index count) {
                for (Index lane = 0; lane < PANEL<T>; ++lane) weights[lane] = lane < count ? T(coef[first + lane]) : 0;
                mirrored.fill(0);
            },
            [&](const auto& values, Index row, Index, Index) {
                Vec<T> sum{};
#pragma GCC unroll 8
                for (std::size_t r = 0; r < values.size(); ++r) {
                    sum = multiply_add(values[r], load(&weights[r * LANES<T>]), sum);
                }
                out[row] += total<T>(sum);
                if (row_coef.empty()) return;
#pragma GCC unroll 8
                for (std::size_t r = 0; r < values.size(); ++r) {
                    T* sums = &mirrored[r * LANES<T>];
                    store(sums, multiply_add(values[r], filled(T(row_coef[row])), load(sums)));
                }
            },
            [&](Index first, Index count) {
                for (Index lane = 0; lane < count && !row_coef.empty(); ++lane)
                    col_sums[first + lane] += mirrored[lane];
            });
    }

   private:
    static constexpr Index STRIP = 4096;  // rows that are streamed past a panel, which makes filling it cheap

    template <typename Begin, typename Use, typename End>
    void sweep(Indices rows, Indices cols, Begin begin, Use use, End end) {
        A_.require_rows(rows);
        B_.require_rows(cols);
        const Formula formula = formula_;
        for (Index top = 0; top < rows.size; top += STRIP) {
            prepare(rows.part(top, std::min(STRIP, rows.size - top)));
            const Span<const Streamed<T>> strip(strip_);
            for (Index first = 0; first < cols.size; first += PANEL<T>) {
                const Index count = std::min(PANEL<T>, cols.size - first);
                const Panel<T> panel{lines_.data(), B_, cols.part(first, count)};
                panel.fill(formula);
                begin(first, count);
                with_registers<T>(count, [&](auto registers) {
                    for (Index i = 0; i < strip.size; ++i) {
                        use(tile<T, registers()>(formula, panel, strip[i]), top + i, first, count);
                    }
                });
                end(first, count);
                panel.clear();
            }
        }
    }

    void prepare(Indices rows) {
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

    const Rows& A_;
    const Rows& B_;
    Formula formula_;
    Aligned<T> lines_;
    std::vector<Streamed<T>> strip_;
    std::vector<T> copies_;
};

// Some rows of B, kept as panels, for kernel values against one row at a time.
class KeptPanels {
   public:
    KeptPanels(const Rows& B, Indices cols, const Formula& formula)
        : B_(B),
          formula_(formula),
          cols_(cols.begin(), cols.end()),
          lines_(rounded_up(cols.size, WIDTH) / WIDTH * Panel<double>::size(B)) {
        B.require_rows(cols);
        for (Index first = 0; first < cols.size; first += WIDTH) panel(first).fill(formula);
    }

    void values(Row row, double* out) {
        const Formula formula = formula_;
        const Streamed<double> x{row, formula.own_term(row), row};
        for (Index first = 0; first < Index(cols_.size()); first += WIDTH) {
            const Panel<double> some = panel(first);
            with_registers<double>(some.cols.size, [&](auto registers) {
                store_tile(tile<double, registers()>(formula, some, x), out + first, some.cols.size);
            });
        }
    }

    void matrix(const Rows& A, Matrix<double> out) {
        formula_.require_fits(A, B_);
        require(out.rows == A.count && out.cols == Index(cols_.size()), "room for the block");
        for (Index i = 0; i < A.count; ++i) values(A[i], out[i]);
    }

   private:
    static constexpr Index WIDTH = PANEL<double>;

    Panel<double> panel(Index first) {
        const Indices cols = Indices(cols_).part(first, std::min(WIDTH, Index(cols_.size()) - first));
        return {lines_.data() + first / WIDTH * Panel<double>::size(B_), B_, cols};
    }

    const Rows& B_;
    Formula formula_;
    std::vector<Index> cols_;
    Aligned<double> lines_;
};

// Calls `multiply(rows, cols, coef, out)` for each block of `rows`, with those of its columns whose c is not 0.
template <typename Multiply>
void each_block(Indices rows, Indices starts, Input coef, Output out, Multiply multiply) {
    require_starts(starts, rows.size);
    require_size(rows.size, coef, out);
    std::vector<Index> cols;
    std::vector<double> used;
    for (Index block = 0; block + 1 < starts.size; ++block) {
        const Index first = starts[block];
        const Index count = starts[block + 1] - first;
        cols.clear();
        used.clear();
        for (Index j = first; j < first + count; ++j) {
            if (coef[j] == 0) continue;
            cols.push_back(rows[j]);
            used.push_back(coef[j]);
        }
        multiply(rows.part(first, count), Indices(cols), Input(used), out.part(first, count));
    }
}

}  // namespace svmqp
