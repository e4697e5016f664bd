// The model of rounding, as in rounding.py, and a sum with a bound on its error.
#pragma once

#include <cmath>
#include <limits>

namespace svmqp {

constexpr double EPS = std::numeric_limits<double>::epsilon();
constexpr double TINY = std::numeric_limits<double>::min();
constexpr double MARGIN = 1 + 1.0 / 64;  // covers the terms of second order, and the rounding of the allowances

template <typename Real>
constexpr double UNIT_OF = MARGIN * double(std::numeric_limits<Real>::epsilon()) / 2;
constexpr double UNIT = UNIT_OF<double>;

// What each addition loses is found exactly, and added up apart (Ogita, Rump and Oishi, 2005).
class Sum {
   public:
    void add(double term) {
        const double sum = sum_ + term;
        const double part = sum - sum_;
        const double lost = (sum_ - (sum - part)) + (term - part);
        sum_ = sum;
        lost_ += lost;
        lost_size_ += std::abs(lost);
        count_ += 1;
    }

    double value() const { return std::isfinite(sum_) ? sum_ + lost_ : sum_; }
    double error() const { return UNIT * (std::abs(value()) + (std::isfinite(sum_) ? count_ * lost_size_ : 0.0)); }

   private:
    double sum_ = 0;
    double lost_ = 0;
    double lost_size_ = 0;
    double count_ = 0;
};

// The larger, or NaN if either is: a bound must not pass over one.
inline double worse(double a, double b) { return a > b || std::isnan(a) ? a : b; }

}  // namespace svmqp
