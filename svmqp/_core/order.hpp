// An order of dense rows in which those that are side by side are near each other: the leaves of a k-d tree.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "local.hpp"

namespace svmqp {

// Halves the box of some rows along its widest side, again and again. Nothing but speed depends on the result.
class Halver {
   public:
    explicit Halver(const Rows& X)
        : X_(X), keys_(X.count), low_(X.width), high_(X.width), weights_(X.width, TWO_VALUED) {
        for (Index k = 0; k < X.width && X.count > 0; ++k) low_[k] = high_[k] = X[0].values[k];
        for (Index i = 0; i < X.count; ++i) {
            for (Index k = 0; k < X.width; ++k) {
                const double value = X[i].values[k];
                if (low_[k] == high_[k]) high_[k] = value;
                if (value != low_[k] && value != high_[k]) weights_[k] = 1;
            }
        }
    }

    void order(Span<Index> rows, Index depth) {
        while (rows.size > TILE_ROWS) {
            const Index k = widest(rows);
            if (k < 0) return;
            const Index left = split(rows, k, ++depth <= 2 * X_.width + SPARE_DEPTH);
            const bool left_is_smaller = 2 * left < rows.size;  // so the calls nest at most log₂ n deep
            const Span<Index> first = rows.part(0, left);
            const Span<Index> second = rows.part(left, rows.size - left);
            order(left_is_smaller ? first : second, depth);
            rows = left_is_smaller ? second : first;
        }
    }

   private:
    static constexpr Index SPARE_DEPTH = 32;  // besides two uneven cuts for each feature
    static constexpr double TWO_VALUED = 16;  // times its side, since one cut takes such a feature out of every tile

    // −1 if the rows are equal.
    Index widest(Indices rows) {
        enclose(X_, rows, low_.data(), high_.data());
        Index found = -1;
        double longest = 0;
        for (Index k = 0; k < X_.width; ++k) {
            if (const double side = weights_[k] * (high_[k] - low_[k]); side > longest) {
                longest = side;
                found = k;
            }
        }
        return found;
    }

    // How many rows go first. A cut through empty space, as between categories or before an outlier, may be uneven.
    Index split(Span<Index> rows, Index k, bool may_be_uneven) {
        const double middle = low_[k] / 2 + high_[k] / 2;
        double below = low_[k];
        double above = high_[k];
        Index left = 0;
        for (Index i = 0; i < rows.size; ++i) {
            const double value = X_[rows[i]].values[k];
            keys_[i] = {std::isnan(value) ? middle : value, rows[i]};
            left += Index(value < middle);
            below = larger(below, value < middle ? value : below);
            above = smaller(above, value < middle ? above : value);
        }
        const bool is_clean = may_be_uneven && above - below >= (high_[k] - low_[k]) / 2;
        const Index least = is_clean ? 1 : rows.size / 16;
        const Index count = std::clamp(left, least, rows.size - least);
        const auto first = keys_.begin();
        if (count == left) {  // the rows stay in their order, in which memory is read fastest
            std::stable_partition(first, first + rows.size, [&](const auto& key) { return key.first < middle; });
        } else {
            std::nth_element(first, first + count, first + rows.size);
        }
        for (Index i = 0; i < rows.size; ++i) rows[i] = keys_[i].second;
        return count;
    }

    const Rows& X_;
    std::vector<std::pair<double, Index>> keys_;
    std::vector<double> low_;
    std::vector<double> high_;
    std::vector<double> weights_;
};

inline void compact_order(const Rows& X, Span<Index> order) {
    require(!X.is_sparse(), "dense rows to order");
    require_size(X.count, order);
    std::iota(order.begin(), order.end(), 0);
    Halver(X).order(order, 0);
}

}  // namespace svmqp
