// Blocks of a kernel matrix and its products with vectors, a tile at a time.
#pragma once

#include <vector>

#include "rounding.hpp"
#include "tile.hpp"

namespace svmqp {

constexpr Index STRIP = 2048;  // rows that are streamed past a panel, which makes filling it cheap

// What a product has computed: kernel values, and the features that went into them.
using Work = std::pair<Index, Index>;

// K(A, B) under a formula, from `PlainTiles` or `LocalTiles`. One thread uses it for any number of sweeps.
template <typename T, template <typename> typename Tiles>
class Sweeper {
   public:
    Sweeper(const Rows& A, const Rows& B, const Formula& formula)
        : A_(A), B_(B), formula_(formula), tiles_(A, B, formula) {
        formula.require_fits(A, B);
    }

    // No value of a block is skipped.
    void block(Indices rows, Indices cols, Matrix<T> out) {
        require(out.rows == rows.size && out.cols == cols.size, "room for the block");
        each_strip(rows, cols, [&](Index top, Index height) {
            each_panel(cols, [&](Index first, Index count) {
                each_line(height, count, INF, [&](auto registers, const T* values, Index row) {
                    if (count == registers() * LANES<T>) {
                        std::memcpy(out[top + row] + first, values, registers() * sizeof(Vec<T>));
                    } else {
                        std::copy_n(values, count, out[top + row] + first);
                    }
                });
            });
        });
    }

    // out += K[rows, cols]·coef, where local tiles may skip values below exp(−cutoff). A term passes through a product,
    // at most 7 sums of registers, a tree of at most 3 levels, a compensated sum over the panels, and the sum with
    // `out`. With `row_coef`, also col_sums += row_coef·K[rows, cols].
    Work product(Indices rows, Indices cols, Input coef, Output out, double cutoff = INF, Input row_coef = {},
                 Output col_sums = {}) {
        require_size(cols.size, coef);
        require_size(rows.size, out);
        require(row_coef.empty() || (row_coef.size == rows.size && col_sums.size == cols.size), "room for the sums");
        alignas(64) std::array<T, PANEL<T>> weights;
        alignas(64) std::array<T, PANEL<T>> mirrored;
        work_ = {};
        each_strip(rows, cols, [&](Index top, Index height) {
            sums_.assign(height, {});
            each_panel(cols, [&](Index first, Index count) {
                for (Index lane = 0; lane < PANEL<T>; ++lane) weights[lane] = lane < count ? T(coef[first + lane]) : 0;
                mirrored.fill(0);
                each_line(height, count, cutoff, [&](auto registers, const T* values, Index row) {
                    constexpr Index WIDTH = decltype(registers)::value * LANES<T>;
                    Vec<T> sum{};
#pragma GCC unroll 8
                    for (Index at = 0; at < WIDTH; at += LANES<T>) {
                        sum = multiply_add(load(values + at), load(&weights[at]), sum);
                    }
                    if constexpr (std::is_same_v<T, double>) {
                        sums_[row].add(total<T>(sum));
                    } else {
                        out[top + row] += total<T>(sum);
                    }
                    if (row_coef.empty()) return;
                    const Vec<T> weight = filled(T(row_coef[top + row]));
#pragma GCC unroll 8
                    for (Index at = 0; at < WIDTH; at += LANES<T>) {
                        store(&mirrored[at], multiply_add(load(values + at), weight, load(&mirrored[at])));
                    }
                });
                for (Index lane = 0; lane < count && !row_coef.empty(); ++lane)
                    col_sums[first + lane] += mirrored[lane];
            });
            for (Index row = 0; row < height; ++row) out[top + row] += sums_[row].value();
        });
        return work_;
    }

   private:
    template <typename Visit>
    void each_strip(Indices rows, Indices cols, Visit visit) {
        A_.require_rows(rows);
        B_.require_rows(cols);
        for (Index top = 0; top < rows.size; top += STRIP) {
            const Index height = std::min(STRIP, rows.size - top);
            tiles_.take_rows(rows.part(top, height));
            visit(top, height);
        }
    }

    template <typename Visit>
    void each_panel(Indices cols, Visit visit) {
        for (Index first = 0; first < cols.size; first += PANEL<T>) {
            const Index count = std::min(PANEL<T>, cols.size - first);
            tiles_.take_columns(cols.part(first, count));
            visit(first, count);
        }
    }

    // Each step runs over a whole tile before the next, so that no row waits for its own last result.
    template <typename Use>
    void each_line(Index height, Index columns, double cutoff, Use use) {
        with_registers<T>(columns, [&](auto registers) {
            constexpr Index WIDTH = registers() * LANES<T>;
            for (Index top = 0; top < height; top += TILE_ROWS) {
                const Index features = tiles_.template fill<registers()>(top, cutoff, tile_);
                const Index count = tile_.count;
                if (count == 0) continue;
                finish(formula_, tile_.values.data(), count * WIDTH);
                for (Index i = 0; i < count; ++i) use(registers, &tile_.values[i * WIDTH], tile_.rows[i]);
                work_.first += count * columns;
                work_.second += count * columns * features;
            }
        });
    }

    const Rows& A_;
    const Rows& B_;
    Formula formula_;
    Tiles<T> tiles_;
    Tile<T> tile_;
    std::vector<Sum> sums_;
    Work work_;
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
        const auto size = Index(cols_.size());
        const Index whole = size / WIDTH * WIDTH;
        for (Index first = 0; first < whole; first += WIDTH) {
            arguments<double, TILE_REGISTERS>(formula, panel(first), x, out + first);
        }
        finish(formula, out, whole);
        if (whole == size) return;
        std::array<double, WIDTH> spare{};
        with_registers<double>(size - whole, [&](auto registers) {
            arguments<double, registers()>(formula, panel(whole), x, spare.data());
        });
        finish(formula, spare.data(), size - whole);
        std::copy_n(spare.data(), size - whole, out + whole);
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
