// The allowances for rounding in the two bounds. Those of w itself are in postprocess/weights.py, that of a long sum in
// rounding.hpp, and that of an indefinite matrix in objectives.hpp.
#pragma once

#include <cmath>

#include "arrays.hpp"
#include "rounding.hpp"

namespace svmqp {

// Against the model as it is stored. Two sums make a residual of these `sizes`, and one more widens it. `shift_error`
// is that of b and p. A model that is divided rounds each of its numbers, and may have been multiplied first.
inline double residual_error(double score_error, double sizes, double unit, double shift_error, double spacing) {
    return score_error + 3 * unit * sizes + shift_error + 2 * spacing;
}

// At least ‖w‖² of the stored model.
inline double largest_square(double square, double error, double spacing) { return square + error + 2 * spacing; }

// A loss has rounded 8 times at most, its penalty included; a level total·b 6 times; and their sum 3 times more.
inline double upper_allowance(double square, double loss, double sum_error, double levels) {
    return sum_error + 11 * UNIT * (std::abs(square) + loss + levels);
}

// A summand has rounded 6 times, the ridge included, and their sum 4 times. A bound may have been rounded up, and
// shrinking c by one rounding to get inside it changes each part by two more at most.
inline double lower_allowance(double square_error, double sum_error, double magnitude) {
    return square_error / 2 + sum_error + 12 * UNIT * magnitude;
}

// For a p that has rounded, and for the part of the matrix that may be indefinite.
inline double inexact_term_allowance(double coef, double linear_error, double defect) {
    return std::abs(coef) * linear_error + MARGIN * defect * coef * coef / 2;
}

// For a loss whose bounds and ridge have this relative error. |c·r| is at most twice the loss, and ½·ridge·c² at most
// it.
inline double rounded_term_allowance(double loss, double rounded) { return 3 * rounded * std::abs(loss); }

// A product in each term may have underflowed.
inline double underflow_allowance(Index terms) { return TINY * double(terms); }

// What an equality may lack. A total has rounded 3 times, and once more with the shrinking of c. Terms with rounded
// bounds add their `moves` twice: into the exact bounds, and for their share of b.
inline double repair_step(double missing, double total, double moves) {
    return MARGIN * missing + 4 * UNIT * std::abs(total) + 2 * moves;
}

// Whether a variable that is so far from its bounds can take the step alone.
inline bool has_room(double inside, double step, double coef) { return inside > 2 * step + 2 * UNIT * std::abs(coef); }

// Steps t change the dual by at most their `rise`, Σ|t|·|slope|, and half the square of their `length`,
// Σ|t|·√curvature. A ν-regression may instead shrink all of c by as much, which costs no more than the first part
// again.
inline double repair_cost(double rise, double length) { return MARGIN * (2 * rise + length * length / 2); }

}  // namespace svmqp
