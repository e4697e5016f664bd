// Dense or sparse rows, and their products with vectors.
#pragma once

#include <cmath>
#include <cstdint>

#include "arrays.hpp"
#include "simd.hpp"

namespace svmqp {

using Feature = std::int32_t;

// A dense row has no `features`.
template <typename T>
struct RowOf {
    const T* values;
    const Feature* features;
    Index length;

    Index feature(Index k) const { return features ? features[k] : k; }
};

using Row = RowOf<double>;

// A dense matrix, or one in CSR form. Its indices are checked once, here.
class Rows {
   public:
    explicit Rows(Matrix<const double> X) : count(X.rows), width(X.cols), values_(X.data) {}

    Rows(Input values, Span<const Feature> features, Indices starts, Index width)
        : count(starts.size - 1), width(width), values_(values.data), features_(features.data), starts_(starts.data) {
        require_size(values.size, features);
        require_starts(starts, values.size);
        require_within(features, 0, width);
    }

    bool is_sparse() const { return starts_ != nullptr; }

    Row operator[](Index i) const {
        if (!is_sparse()) return {values_ + i * width, nullptr, width};
        return {values_ + starts_[i], features_ + starts_[i], starts_[i + 1] - starts_[i]};
    }

    void require_rows(Indices rows) const { require_within(rows, 0, count); }

    Index count;
    Index width;

   private:
    const double* values_;
    const Feature* features_ = nullptr;
    const Index* starts_ = nullptr;
};

inline double inner(Row row, const double* x) {
    if (!row.features) return dot(row.values, x, row.length);
    double even = 0;
    double odd = 0;
    Index k = 0;
    for (; k + 1 < row.length; k += 2) {
        even += row.values[k] * x[row.features[k]];
        odd += row.values[k + 1] * x[row.features[k + 1]];
    }
    if (k < row.length) even += row.values[k] * x[row.features[k]];
    return even + odd;
}

// x += gain·row
inline void add_row(double gain, Row row, double* x) {
    if (!row.features) {
        add_multiple(gain, row.values, x, row.length);
        return;
    }
    for (Index k = 0; k < row.length; ++k) x[row.features[k]] += gain * row.values[k];
}

// ‖a − b‖₂² or ‖a − b‖₁, from differences. The features of a sparse row must rise.
inline double distance(Row a, Row b, bool squared) {
    double sum = 0;
    for (Index u = 0, v = 0; u < a.length || v < b.length;) {
        const bool from_a = v == b.length || (u < a.length && a.feature(u) <= b.feature(v));
        const bool from_b = u == a.length || (v < b.length && b.feature(v) <= a.feature(u));
        const double difference = (from_a ? a.values[u++] : 0.0) - (from_b ? b.values[v++] : 0.0);
        sum += squared ? difference * difference : std::abs(difference);
    }
    return sum;
}

inline void distances(const Rows& A, const Rows& B, bool squared, Matrix<double> out) {
    require(out.rows == A.count && out.cols == B.count, "room for each pair of rows");
    for (Index i = 0; i < A.count; ++i) {
        for (Index j = 0; j < B.count; ++j) out[i][j] = distance(A[i], B[j], squared);
    }
}

// The CSR form of X. `values` and `features` have room for its nonzeros and one more.
inline void compress(Matrix<const double> X, Output values, Span<Feature> features, Span<Index> starts) {
    require_size(values.size, features);
    require_size(X.rows + 1, starts);
    Index at = starts[0] = 0;
    for (Index i = 0; i < X.rows; ++i) {
        for (Index k = 0; k < X.cols; ++k) {
            require(at < values.size, "room for the nonzeros");
            values[at] = X[i][k];
            features[at] = Feature(k);
            at += Index(X[i][k] != 0);
        }
        starts[i + 1] = at;
    }
}

// For each block of `rows`, w += Zᵀc and sizes += |Z|ᵀ|c|. A term passes through as many roundings as there are terms.
inline void combinations(const Rows& Z, Indices rows, Indices starts, Input coef, Output w, Output sizes) {
    Z.require_rows(rows);
    require_starts(starts, rows.size);
    require_size(rows.size, coef);
    require_size((starts.size - 1) * Z.width, w, sizes);
    for (Index block = 0; block + 1 < starts.size; ++block) {
        double* sums = w.data + block * Z.width;
        double* masses = sizes.data + block * Z.width;
        for (Index j = starts[block]; j < starts[block + 1]; ++j) {
            const double gain = coef[j];
            if (gain == 0) continue;
            const Row row = Z[rows[j]];
            for (Index k = 0; k < row.length; ++k) {
                const double product = gain * row.values[k];
                sums[row.feature(k)] += product;
                masses[row.feature(k)] += std::abs(product);
            }
        }
    }
}

// For each block of `rows` with its own w, the scores Zw and their sizes |Z||w|.
inline void projections(const Rows& Z, Indices rows, Indices starts, Input w, Output scores, Output sizes) {
    Z.require_rows(rows);
    require_starts(starts, rows.size);
    require_size(rows.size, scores, sizes);
    require_size((starts.size - 1) * Z.width, w);
    for (Index block = 0; block + 1 < starts.size; ++block) {
        const double* own = w.data + block * Z.width;
        for (Index j = starts[block]; j < starts[block + 1]; ++j) {
            const Row row = Z[rows[j]];
            double sum = 0;
            double mass = 0;
            Index k = 0;
            if (!row.features && row.length >= LANES<double>) {
                Vec<double> sums{};
                Vec<double> masses{};
                for (; k + LANES<double> <= row.length; k += LANES<double>) {
                    const Vec<double> products = load(row.values + k) * load(own + k);
                    sums += products;
                    masses += absolute(products);
                }
                sum = total<double>(sums);
                mass = total<double>(masses);
            }
            for (; k < row.length; ++k) {
                const double product = row.values[k] * own[row.feature(k)];
                sum += product;
                mass += std::abs(product);
            }
            scores[j] = sum;
            sizes[j] = mass;
        }
    }
}

// out = Z[rows]·Wᵀ for very sparse rows. `index` is Wᵀ, so only the features that two rows share are visited.
inline void inverted_products(const Rows& Z, Indices rows, const Rows& index, Matrix<double> out) {
    Z.require_rows(rows);
    require(index.count == Z.width && out.rows == rows.size && out.cols == index.width, "an index of each feature");
    for (Index i = 0; i < rows.size; ++i) {
        const Row row = Z[rows[i]];
        std::fill_n(out[i], out.cols, 0.0);
        for (Index k = 0; k < row.length; ++k) add_row(row.values[k], index[row.feature(k)], out[i]);
    }
}

}  // namespace svmqp
