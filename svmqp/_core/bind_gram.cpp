// What `svmqp.gram` calls.
#include "casters.hpp"
#include "columns.hpp"
#include "stored.hpp"
#include "sweeps.hpp"

namespace svmqp {
namespace {

template <typename T>
void kernel_block(const Rows& A, const Rows& B, const Formula& formula, Indices rows, Indices cols, Matrix<T> out) {
    Sweeper<T>(A, B, formula).block(rows, cols, out);
}

void kernel_product(const Rows& A, const Rows& B, const Formula& formula, Indices rows, Indices cols, Input coef,
                    bool in_float32, Output out, Input row_coef, Output col_sums) {
    if (in_float32) {
        Sweeper<float>(A, B, formula).product(rows, cols, coef, out, row_coef, col_sums);
    } else {
        Sweeper<double>(A, B, formula).product(rows, cols, coef, out, row_coef, col_sums);
    }
}

void kernel_products(const Rows& X, const Formula& formula, Indices rows, Indices starts, Input coef, Output out) {
    Sweeper<double> sweeper(X, X, formula);
    each_block(rows, starts, coef, out, [&](auto... block) { sweeper.product(block...); });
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
    core.attr("STORED_RUN") = STORED_RUN;
    core.def("compress", compress, WithoutGil());
    core.def("distances", distances, WithoutGil());
    core.def("combinations", combinations, WithoutGil());
    core.def("projections", projections, WithoutGil());
    core.def("inverted_products", inverted_products, WithoutGil());
    core.def("kernel_block", kernel_block<double>, WithoutGil());
    core.def("kernel_block", kernel_block<float>, WithoutGil());
    core.def("kernel_product", kernel_product, WithoutGil());
    core.def("kernel_products", kernel_products, WithoutGil());
    core.def("stored_product", stored_product, WithoutGil());
    core.def("stored_products", stored_products, WithoutGil());
}

}  // namespace svmqp
