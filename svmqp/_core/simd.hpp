// The processor's vectors, through the types of GCC and Clang. The compiler's flags choose their width.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "arrays.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace svmqp {

#ifdef __AVX512F__
constexpr int REGISTER_BYTES = 64;
#elif defined(__AVX2__)
constexpr int REGISTER_BYTES = 32;
#else
constexpr int REGISTER_BYTES = 16;
#endif

template <typename T>
struct Register;

template <>
struct Register<double> {
    using Numbers = double __attribute__((vector_size(REGISTER_BYTES)));
    using Bits = std::uint64_t __attribute__((vector_size(REGISTER_BYTES)));
    static constexpr int MANTISSA = 52;
    static constexpr int EXP_TERMS = 13;        // Taylor's remainder is then about one rounding
    static constexpr double LOWEST_EXP = -650;  // lower values would breed subnormal numbers, which are slow
};

template <>
struct Register<float> {
    using Numbers = float __attribute__((vector_size(REGISTER_BYTES)));
    using Bits = std::uint32_t __attribute__((vector_size(REGISTER_BYTES)));
    static constexpr int MANTISSA = 23;
    static constexpr int EXP_TERMS = 6;
    static constexpr float LOWEST_EXP = -60;
};

template <typename T>
using Vec = typename Register<T>::Numbers;

template <typename T>
constexpr Index LANES = REGISTER_BYTES / Index(sizeof(T));

template <typename T>
Vec<T> filled(T value) {
    return value - Vec<T>{};
}

template <typename T>
Vec<T> load(const T* values) {
    Vec<T> vector;
    std::memcpy(&vector, values, sizeof vector);
    return vector;
}

template <typename T>
void store(T* values, Vec<T> vector) {
    std::memcpy(values, &vector, sizeof vector);
}

// a·b + c. The compiler contracts nothing by itself. The bounds count two roundings here, so either form is within
// them.
#ifdef __AVX512F__
inline Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm512_fmadd_pd(a, b, c); }
inline Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) { return _mm512_fmadd_ps(a, b, c); }
#elif defined(__AVX2__)
inline Vec<double> multiply_add(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm256_fmadd_pd(a, b, c); }
inline Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) { return _mm256_fmadd_ps(a, b, c); }
#else
template <typename V>
V multiply_add(V a, V b, V c) {
    return a * b + c;
}
#endif

template <typename V>
V larger(V a, V b) {
    return a > b ? a : b;
}

template <typename V>
V smaller(V a, V b) {
    return a < b ? a : b;
}

template <typename V>
V absolute(V a) {
    return larger(a, -a);
}

// The lanes joined in pairs, as in a tree.
template <typename T, int COUNT, typename Join>
T reduced(const T* lanes, Join join) {
    if constexpr (COUNT == 2) {
        return join(lanes[0], lanes[1]);
    } else {
        typedef T Half __attribute__((vector_size(COUNT / 2 * sizeof(T))));  // NOLINT(modernize-use-using)
        Half low;
        Half high;
        std::memcpy(&low, lanes, sizeof low);
        std::memcpy(&high, lanes + COUNT / 2, sizeof high);
        low = join(low, high);
        std::array<T, COUNT / 2> half;
        std::memcpy(half.data(), &low, sizeof low);
        return reduced<T, COUNT / 2>(half.data(), join);
    }
}

template <typename T>
T total(Vec<T> vector) {
    std::array<T, LANES<T>> lanes;
    store(lanes.data(), vector);
    return reduced<T, LANES<T>>(lanes.data(), [](auto a, auto b) { return a + b; });
}

template <typename T>
T highest(Vec<T> vector) {
    std::array<T, LANES<T>> lanes;
    store(lanes.data(), vector);
    return reduced<T, LANES<T>>(lanes.data(), [](auto a, auto b) { return larger(a, b); });
}

template <typename T>
constexpr auto INVERSE_FACTORIALS = [] {
    std::array<T, Register<T>::EXP_TERMS + 1> inverses{};
    double factorial = 1;
    for (int n = 0; n <= Register<T>::EXP_TERMS; factorial *= ++n) inverses[n] = T(1 / factorial);
    return inverses;
}();

constexpr int EXP_REGISTERS = REGISTER_BYTES == 64 ? 8 : 4;  // each needs three, of the 32 or 16 that there are

// exp(x) for x ≤ 0, as 2ⁿ·exp(r) with |r| ≤ ½ ln 2. With `MINUS_ONE` it is expm1, which keeps the digits of a small x.
// EXP_REGISTERS take each step together, since one alone would wait for its last multiply-add, and `count` is rounded
// up to them. With its series unrolled, GCC undoes that order.
template <typename T, bool MINUS_ONE>
[[gnu::noinline]] void exponentiate(T* values, Index count) {
    using Bits = typename Register<T>::Bits;
    constexpr int COUNT = EXP_REGISTERS;
    constexpr double LN2 = 0.6931471805599453;
    constexpr T ROUNDER = T(1.5) * T(1ULL << Register<T>::MANTISSA);  // adding it leaves an integer in the lowest bits
    for (const T* end = values + count; values < end; values += COUNT * LANES<T>) {
        std::array<Vec<T>, COUNT> shifted;
        std::array<Vec<T>, COUNT> r;
        std::array<Vec<T>, COUNT> series;
#pragma GCC unroll 8
        for (int i = 0; i < COUNT; ++i) {
            const Vec<T> x = load(values + i * LANES<T>);
            shifted[i] = multiply_add(x, filled(T(1 / LN2)), filled(ROUNDER));
            r[i] = multiply_add(shifted[i] - ROUNDER, filled(T(-LN2)), x);
            series[i] = filled(INVERSE_FACTORIALS<T>.back());
        }
#pragma GCC unroll 1
        for (int power = Register<T>::EXP_TERMS - 1; power > 0; --power) {
#pragma GCC unroll 8
            for (int i = 0; i < COUNT; ++i)
                series[i] = multiply_add(series[i], r[i], filled(INVERSE_FACTORIALS<T>[power]));
        }
#pragma GCC unroll 8
        for (int i = 0; i < COUNT; ++i) {
            const Bits exponent = Bits(shifted[i]) << Register<T>::MANTISSA;
            const auto scaled = Vec<T>(Bits(multiply_add(series[i], r[i], filled(T(1)))) + exponent);
            Vec<T> found = load(values + i * LANES<T>) > Register<T>::LOWEST_EXP ? scaled : Vec<T>{};
            if constexpr (MINUS_ONE) found = shifted[i] == ROUNDER ? series[i] * r[i] : found - 1;
            store(values + i * LANES<T>, found);
        }
    }
}

inline double dot(const double* a, const double* b, Index size) {
    constexpr Index STEP = LANES<double>;
    double sum = 0;
    Index i = 0;
    if (size >= STEP) {
        Vec<double> even{};
        Vec<double> odd{};
        for (; i + 2 * STEP <= size; i += 2 * STEP) {
            even = multiply_add(load(a + i), load(b + i), even);
            odd = multiply_add(load(a + i + STEP), load(b + i + STEP), odd);
        }
        if (i + STEP <= size) {
            even = multiply_add(load(a + i), load(b + i), even);
            i += STEP;
        }
        sum = total<double>(even + odd);
    }
    for (; i < size; ++i) sum += a[i] * b[i];
    return sum;
}

// y += gain·x
template <typename T>
void add_multiple(T gain, const T* x, T* y, Index size) {
    Index i = 0;
    for (; i + LANES<T> <= size; i += LANES<T>) store(y + i, multiply_add(filled(gain), load(x + i), load(y + i)));
    for (; i < size; ++i) y[i] += gain * x[i];
}

// The first place on a cache line, at most 63 bytes on.
template <typename T>
T* aligned(T* values) {
    return values + (64 - reinterpret_cast<std::uintptr_t>(values) % 64) % 64 / sizeof(T);
}

// Zeros that start on a cache line.
template <typename T>
class Aligned {
   public:
    explicit Aligned(Index size) : room_(size + 64 / sizeof(T)) {}
    T* data() { return aligned(room_.data()); }
    const T* data() const { return aligned(room_.data()); }

   private:
    std::vector<T> room_;
};

constexpr Index rounded_up(Index size, Index step) { return (size + step - 1) / step * step; }

}  // namespace svmqp
