// From Python's objects to the core's views and records.
//
// nanobind's own ndarray has no long double. These go through the buffer protocol, and take a record's fields by name.
#pragma once

#include <nanobind/nanobind.h>

#include <cstring>
#include <vector>

#include "objectives.hpp"
#include "tile.hpp"

namespace svmqp {

namespace nb = nanobind;

// NumPy's character for a type. Which C integer has a given size depends on the platform.
template <typename T>
constexpr const char* format_of() {
    if constexpr (std::is_integral_v<T>) return std::is_same_v<T, bool> ? "?" : sizeof(T) == 4 ? "il" : "ql";
    return std::is_same_v<T, float> ? "f" : std::is_same_v<T, double> ? "d" : "g";
}

// Keeps the arrays that it has viewed alive.
class Viewer {
   public:
    explicit Viewer(bool may_copy) : may_copy_(may_copy) {}

    // An input that is strided, or of a narrower type, is copied if that is allowed. An output never is.
    template <typename T>
    bool view(nb::handle object, Matrix<T>& out, int& dimensions) {
        if (view_in_place(object, out, dimensions)) return true;
        if (!std::is_const_v<T> || !may_copy_) return false;
        const nb::object array = nb::module_::import_("numpy").attr("asarray")(object);
        const nb::str type(format_of<std::remove_const_t<T>>(), 1);
        return view_in_place(array.attr("astype")(type, "C", "safe"), out, dimensions);
    }

    template <typename T>
    bool read(nb::handle object, Matrix<T>& out) {
        int dimensions = 0;
        return view(object, out, dimensions) && dimensions == 2;
    }

    template <typename T>
    bool read(nb::handle object, Span<T>& out) {
        Matrix<T> matrix;
        int dimensions = 0;
        const bool is_read = view(object, matrix, dimensions);
        out = {matrix.data, matrix.rows * matrix.cols};
        return is_read;
    }

    bool read(nb::handle object, Values& out) {
        out.is_number = PyFloat_Check(object.ptr());
        if (out.is_number) out.number = PyFloat_AsDouble(object.ptr());
        return out.is_number || read(object, out.array);
    }

    template <typename T>
    std::enable_if_t<std::is_arithmetic_v<T>, bool> read(nb::handle object, T& out) {
        return nb::try_cast(object, out);
    }

    bool read(nb::handle object, Duals& out) {
        return field(object, "linear", out.linear) && field(object, "low", out.low) &&
               field(object, "high", out.high) && field(object, "ridge", out.ridge) &&
               field(object, "group", out.group) && field(object, "totals", out.totals) &&
               field(object, "starts", out.starts);
    }

    bool read(nb::handle object, Formula& out) {
        int pairing = 0;
        const bool is_read = field(object, "pairing", pairing) && field(object, "gamma", out.gamma) &&
                             field(object, "degree", out.degree) && field(object, "coef0", out.coef0) &&
                             field(object, "expands", out.expands) && field(object, "minus_one", out.minus_one) &&
                             field(object, "expansion_limit", out.expansion_limit) &&
                             field(object, "has_boxes", out.has_boxes);
        out.pairing = Pairing(clipped(pairing, 0, 2));
        return is_read && pairing == int(out.pairing);
    }

    template <typename Real>
    bool read(nb::handle object, Weights<Real>& out) {
        return field(object, "scores", out.scores) && field(object, "error", out.error) &&
               field(object, "spacing", out.spacing) && field(object, "coef", out.coef) &&
               field(object, "square", out.square) && field(object, "square_error", out.square_error) &&
               field(object, "square_spacing", out.square_spacing);
    }

    bool read(nb::handle object, Inexactness& out) {
        return field(object, "linear_error", out.linear_error) && field(object, "rounded", out.rounded) &&
               field(object, "defect", out.defect);
    }

   private:
    template <typename T>
    bool field(nb::handle object, const char* name, T& out) {
        return read(nb::getattr(object, name), out);
    }

    template <typename T>
    bool view_in_place(nb::handle object, Matrix<T>& out, int& dimensions) {
        Py_buffer buffer;
        const int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (std::is_const_v<T> ? 0 : PyBUF_WRITABLE);
        if (PyObject_GetBuffer(object.ptr(), &buffer, flags) != 0) {
            PyErr_Clear();
            return false;
        }
        const bool is_of_type = buffer.itemsize == Index(sizeof(T)) && std::strlen(buffer.format) == 1 &&
                                std::strchr(format_of<std::remove_const_t<T>>(), buffer.format[0]) != nullptr;
        dimensions = buffer.ndim;
        out = {static_cast<T*>(buffer.buf), 1, buffer.len / Index(sizeof(T))};
        if (dimensions == 2) out = {out.data, buffer.shape[0], buffer.shape[1]};
        PyBuffer_Release(&buffer);
        if (is_of_type) kept_.push_back(nb::borrow(object));
        return is_of_type;
    }

    bool may_copy_;
    std::vector<nb::object> kept_;
};

template <typename T>
struct ViewCaster {
    using Value = T;
    template <typename U>
    using Cast = nb::detail::movable_cast_t<U>;
    static constexpr auto Name = nb::detail::const_name("object");

    bool from_python(nb::handle object, std::uint32_t flags, nb::detail::cleanup_list* /*cleanup*/) noexcept {
        try {
            viewer = Viewer((flags & nb::detail::cast_flags::convert) != 0);
            return viewer.read(object, value);
        } catch (const std::exception&) {  // nanobind then raises a TypeError that names the function
            return false;
        }
    }

    template <typename U>
    static constexpr bool can_cast() {
        return true;
    }
    explicit operator T&() { return value; }
    explicit operator T&&() { return std::move(value); }

    T value;
    Viewer viewer{false};
};

// Python's threads share the work.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

inline const Duals& checked(const Duals& duals) {
    duals.check();
    return duals;
}

inline Dual only(const Duals& duals) {
    require(checked(duals).count() == 1, "one dual");
    return duals[0];
}

void bind_gram(nb::module_& core);
void bind_dual(nb::module_& core);
void bind_solvers(nb::module_& core);
void bind_postprocess(nb::module_& core);

}  // namespace svmqp

namespace nanobind::detail {

template <typename T>
struct type_caster<svmqp::Span<T>> : svmqp::ViewCaster<svmqp::Span<T>> {};
template <typename T>
struct type_caster<svmqp::Matrix<T>> : svmqp::ViewCaster<svmqp::Matrix<T>> {};
template <typename Real>
struct type_caster<svmqp::Weights<Real>> : svmqp::ViewCaster<svmqp::Weights<Real>> {};
template <>
struct type_caster<svmqp::Values> : svmqp::ViewCaster<svmqp::Values> {};
template <>
struct type_caster<svmqp::Duals> : svmqp::ViewCaster<svmqp::Duals> {};
template <>
struct type_caster<svmqp::Formula> : svmqp::ViewCaster<svmqp::Formula> {};
template <>
struct type_caster<svmqp::Inexactness> : svmqp::ViewCaster<svmqp::Inexactness> {};

}  // namespace nanobind::detail
