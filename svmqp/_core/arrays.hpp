// Views of NumPy's arrays, and the checks on their shapes and indices.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace svmqp {

using Index = std::ptrdiff_t;

constexpr double INF = std::numeric_limits<double>::infinity();

inline void require(bool condition, const char* what) {
    if (!condition) throw std::invalid_argument(std::string("svmqp's core needs ") + what);
}

// The values of a contiguous array of any shape. It owns nothing.
template <typename T>
struct Span {
    T* data = nullptr;
    Index size = 0;

    Span() = default;
    Span(T* data, Index size) : data(data), size(size) {}
    Span(std::vector<std::remove_const_t<T>>& values) : data(values.data()), size(Index(values.size())) {}
    operator Span<const T>() const { return {data, size}; }

    T& operator[](Index i) const { return data[i]; }
    T* begin() const { return data; }
    T* end() const { return data + size; }
    bool empty() const { return size == 0; }
    Span part(Index first, Index count) const { return {data + first, count}; }
};

using Input = Span<const double>;
using Output = Span<double>;
using Indices = Span<const Index>;

// One that is stored row by row.
template <typename T>
struct Matrix {
    T* data = nullptr;
    Index rows = 0;
    Index cols = 0;

    T* operator[](Index row) const { return data + row * cols; }
};

// An array, or one number that stands for every value of it.
struct Values {
    Input array;
    double number = 0;
    bool is_number = true;

    double operator[](Index i) const { return is_number ? number : array[i]; }
    bool fits(Index size) const { return is_number || array.size == size; }
    Values part(Index first, Index count) const {
        return is_number ? *this : Values{array.part(first, count), 0, false};
    }
};

template <typename T>
bool fits(Span<T> array, Index size) {
    return array.size == size;
}

inline bool fits(const Values& values, Index size) { return values.fits(size); }

template <typename... Arrays>
void require_size(Index size, const Arrays&... arrays) {
    require((fits(arrays, size) && ...), "arrays of matching lengths");
}

template <typename T>
void require_within(Span<const T> indices, Index first, Index end) {
    T least = T(first);
    T most = T(first - 1);
    for (const T index : indices) {
        least = std::min(least, index);
        most = std::max(most, index);
    }
    require(first <= least && most < end, "indices within their range");
}

// Block k of an array of this size runs from starts[k] to starts[k + 1].
inline void require_starts(Indices starts, Index size) {
    const bool covers = !starts.empty() && starts[0] == 0 && starts[starts.size - 1] == size;
    require(covers && std::is_sorted(starts.begin(), starts.end()), "starts that rise from 0 to the length");
}

}  // namespace svmqp
