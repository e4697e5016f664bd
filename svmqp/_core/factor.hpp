// An upper triangular R with RᵀR = G, which follows variables as they enter and leave.
#pragma once

#include <array>
#include <cmath>

#include "simd.hpp"

namespace svmqp {

class Factor {
   public:
    static constexpr Index BLOCK = 2 * LANES<double>;  // columns that `append_block` takes

    // `room` holds capacity × rounded_up(capacity, 8) values.
    Factor(double* room, Index capacity) : R_{room, capacity, rounded_up(capacity, 8)} {}

    Index size() const { return size_; }
    Index capacity() const { return R_.rows; }

    // x ← R⁻ᵀx. Two rows at a time halve the traffic on x.
    void solve_transposed(double* x) const {
        Index i = 0;
        for (; i + 1 < size_; i += 2) {
            const double* upper = R_[i];
            const double* lower = R_[i + 1];
            const double first = x[i] /= upper[i];
            const double second = x[i + 1] = (x[i + 1] - first * upper[i + 1]) / lower[i + 1];
            for (Index j = i + 2; j < size_; ++j) x[j] -= first * upper[j] + second * lower[j];
        }
        if (i < size_) x[i] /= R_[i][i];
    }

    // x ← R⁻¹x
    void solve(double* x) const {
        for (Index i = size_ - 1; i >= 0; --i) x[i] = (x[i] - dot(R_[i] + i + 1, x + i + 1, size_ - i - 1)) / R_[i][i];
    }

    // `above` is R⁻ᵀ times the new column of G, and `pivot` what that leaves of its diagonal entry.
    void append(const double* above, double pivot) {
        for (Index i = 0; i < size_; ++i) R_[i][size_] = above[i];
        R_[size_][size_] = std::sqrt(pivot);
        ++size_;
    }

    // Up to BLOCK columns at once, several times as fast. Row i of `G` has their entries in row i, theirs last. It
    // stops at the first pivot that is not above the share `least` of its diagonal entry, and counts those before it.
    Index append_block(Matrix<double> G, Index count, double least) {
        std::array<double, BLOCK> diagonal{};
        for (Index a = 0; a < count; ++a) diagonal[a] = G[size_ + a][a];
        eliminate(G);
        const Index first = size_;
        for (Index i = 0; i < first; ++i) {
            for (Index a = 0; a < count; ++a) {
                R_[i][first + a] = G[i][a];
                add_multiple(-G[i][a], G[i], G[first + a], BLOCK);
            }
        }
        for (Index a = 0; a < count && G[first + a][a] > least * diagonal[a]; ++a, ++size_) {
            double* row = G[first + a];
            const double root = std::sqrt(row[a]);
            for (Index b = a; b < count; ++b) R_[size_][first + b] = row[b] /= root;
            for (Index b = a + 1; b < count; ++b) add_multiple(-row[b], row, G[first + b], BLOCK);
        }
        return size_ - first;
    }

    // Closes the columns up, and rotates away what that leaves below the diagonal.
    void remove(Index place) {
        for (Index i = 0; i < size_; ++i) {
            const Index from = std::max(place, i - 1);
            std::copy(R_[i] + from + 1, R_[i] + size_, R_[i] + from);
        }
        --size_;
        for (Index i = place; i < size_; ++i) {
            double* upper = R_[i];
            double* lower = R_[i + 1];
            const double length = std::sqrt(upper[i] * upper[i] + lower[i] * lower[i]);
            const double cosine = upper[i] / length;
            const double sine = lower[i] / length;
            for (Index j = i; j < size_; ++j) {
                const double above = upper[j];
                upper[j] = cosine * above + sine * lower[j];
                lower[j] = cosine * lower[j] - sine * above;
            }
        }
    }

   private:
    // The first rows of G ← R⁻ᵀ times them, four rows of R at a time.
    void eliminate(Matrix<double> G) const {
        constexpr Index ROWS = 4;
        for (Index top = 0; top < size_; top += ROWS) {
            const Index end = std::min(top + ROWS, size_);
            for (Index i = top; i < end; ++i) {
                for (Index a = 0; a < BLOCK; ++a) G[i][a] /= R_[i][i];
                for (Index j = i + 1; j < end; ++j) add_multiple(-R_[i][j], G[i], G[j], BLOCK);
            }
            if (end == size_) break;
            std::array<Vec<double>, ROWS> left;
            std::array<Vec<double>, ROWS> right;
            for (Index r = 0; r < ROWS; ++r) {
                left[r] = -load(G[top + r]);
                right[r] = -load(G[top + r] + LANES<double>);
            }
            const Matrix<double> rows{R_[top], ROWS, R_.cols};
            for (Index j = end, size = size_; j < size; ++j) {
                double* line = G.data + j * BLOCK;
                Vec<double> first = load(line);
                Vec<double> second = load(line + LANES<double>);
                for (Index r = 0; r < ROWS; ++r) {
                    first = multiply_add(filled(rows[r][j]), left[r], first);
                    second = multiply_add(filled(rows[r][j]), right[r], second);
                }
                store(line, first);
                store(line + LANES<double>, second);
            }
        }
    }

    Matrix<double> R_;
    Index size_ = 0;
};

}  // namespace svmqp
