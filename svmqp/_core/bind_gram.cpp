// What `svmqp.gram` calls.
#include <nanobind/stl/pair.h>

#include "casters.hpp"
#include "columns.hpp"
#include "local.hpp"
#include "order.hpp"
#include "stored.hpp"
#include "sweeps.hpp"

namespace svmqp {
namespace {

template <typename T, typename Use>
auto with_sweeper(const Rows& A, const Rows& B, const Formula& formula, Use use) {
    return formula.has_boxes ? use(Sweeper<T, LocalTiles>(A, B, formula)) : use(Sweeper<T, PlainTiles>(A, B, formula));
}

template <typename T>
void kernel_block(const Rows& A, const Rows& B, const Formula& formula, Indices rows, Indices cols, Matrix<T> out) {
    with_sweeper<T>(A, B, formula, [&](auto&& sweeper) { sweeper.block(rows, cols, out); });
}

Work kernel_product(const Rows& A, const Rows& B, const Formula& formula, Indices rows, Indices cols, Input coef,
                    bool in_float32, double cutoff, Output out, Input row_coef, Output col_sums) {
    const auto multiply = [&](auto&& sweeper) {
        return sweeper.product(rows, cols, coef, out, cutoff, row_coef, col_sums);
    };
    return in_float32 ? with_sweeper<float>(A, B, formula, multiply) : with_sweeper<double>(A, B, formula, multiply);
}

void kernel_products(const Rows& X, const Formula& formula, Indices rows, Indices starts, Input coef, Output out) {
    Sweeper<double, PlainTiles> sweeper(X, X, formula);
    each_block(rows, starts, coef, out, [&](auto... block) { sweeper.product(block...); });
}

// exp(min(x, 0)), in place.
template <typename T>
void decay(Span<T> values) {
    std::array<T, 8 * PANEL<T>> some{};
    for (Index first = 0; first < values.size; first += Index(some.size())) {
        const Index count = std::min(Index(some.size()), values.size - first);
        for (Index i = 0; i < count; ++i) some[i] = smaller(values[first + i], T(0));
        exponentiate<T, false>(some.data(), count);
        std::copy_n(some.data(), count, &values[first]);
    }
}

void stored_products(Matrix<const double> K, Indices rows, Indices starts, Input coef, Output out) {
    each_block(rows, starts, coef, out, [&](auto... block) { stored_product(K, block...); });
}

}  // namespace

void bind_gram(nb::module_& core) {
    using nb::arg;
    // These two classes point into their arguments, so those are kept alive and never copied.
    nb::class_<Rows>(core, "Rows")
        .def(nb::init<Matrix<const double>>(), arg().noconvert(), nb::keep_alive<1, 2>())
        .def(nb::init<Input, Span<const Feature>, Indices, Index>(), arg().noconvert(), arg().noconvert(),
             arg().noconvert(), arg(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>());
    nb::class_<KeptPanels>(core, "KeptPanels")
        .def(nb::init<const Rows&, Indices, const Formula&>(), nb::keep_alive<1, 2>())
        .def("matrix", &KeptPanels::matrix, WithoutGil());
    core.def("number_rows", number_rows, WithoutGil());
    core.def("add_moments", add_moments, WithoutGil());
    core.attr("PANEL") = PANEL<double>;
    core.attr("TILE_ROWS") = TILE_ROWS;
    core.attr("STORED_RUN") = STORED_RUN;
    core.def("compact_order", compact_order, WithoutGil());
    core.def("compress", compress, WithoutGil());
    core.def("distances", distances, WithoutGil());
    core.def("combinations", combinations, WithoutGil());
    core.def("projections", projections, WithoutGil());
    core.def("inverted_products", inverted_products, WithoutGil());
    core.def("kernel_block", kernel_block<double>, WithoutGil());
    core.def("kernel_block", kernel_block<float>, WithoutGil());
    core.def("kernel_product", kernel_product, WithoutGil());
    core.def("kernel_products", kernel_products, WithoutGil());
    core.def("decay", decay<double>, WithoutGil());
    core.def("decay", decay<float>, WithoutGil());
    core.def("stored_product", stored_product, WithoutGil());
    core.def("stored_products", stored_products, WithoutGil());
}

}  // namespace svmqp
