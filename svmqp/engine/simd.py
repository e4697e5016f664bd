"""Explicit vectors for Numba.

LLVM does not vectorise `exp`, an argmax or a register-blocked product by itself. These intrinsics emit its portable
vector types, which it lowers to whatever the processor has. Scalars broadcast, as in NumPy.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_CHOSEN = vars(config)["CPU_FEATURES"]  # Numba sets its settings at run time, where mypy cannot see them
_FEATURES = binding.get_host_cpu_features().flatten() if _CHOSEN is None else _CHOSEN
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32
PANEL_BYTES = 8 * REGISTER_BYTES  # eight sums in flight: two FMA units with a latency of four cycles


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")


def _llvm(lanes: _Lanes) -> Any:
    return ir.VectorType(ir.FloatType() if lanes.dtype.bitwidth == 32 else ir.DoubleType(), lanes.count)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _llvm(lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: _Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _llvm(lanes).as_pointer())


def _loader(size: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        lanes = _Lanes(array.dtype, 8 * size // array.dtype.bitwidth)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, array, args[0], args[1], lanes), align=4)

        return lanes(array, types.intp), emit

    return load


load = _loader(REGISTER_BYTES)  # (array, flat index)
load_panel = _loader(PANEL_BYTES)


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], value), align=4)

    return types.void(array, types.intp, value), emit


store: Any = intrinsic(_store)  # (array, flat index, vector)


def _lanewise(operation: Callable[..., Any]) -> Any:
    """An intrinsic of up to four arguments from `operation(builder, *vectors)`."""

    def typed(*kinds: Any) -> Any:
        lanes = next(kind for kind in kinds if isinstance(kind, _Lanes))

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            def spread(value: Any, kind: Any) -> Any:
                if kind == lanes:
                    return value
                blank = ir.Constant(_llvm(lanes), ir.Undefined)
                first = builder.insert_element(blank, context.cast(builder, value, kind, lanes.dtype), _integer(0))
                return _pick(builder, first, [0] * lanes.count)

            return operation(builder, *map(spread, args, kinds))

        return lanes(*kinds), emit

    by_arity = [
        lambda typing, a: typed(a),
        lambda typing, a, b: typed(a, b),
        lambda typing, a, b, c: typed(a, b, c),
        lambda typing, a, b, c, d: typed(a, b, c, d),
    ]
    return intrinsic(by_arity[operation.__code__.co_argcount - 2])


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, half = args[0], lanes.count // 2
            while half:
                low, high = (_pick(builder, value, list(range(start, start + half))) for start in (0, half))
                value, half = combine(builder, low, high), half // 2
            return builder.extract_element(value, _integer(0))

        return lanes.dtype(lanes), emit

    return reduce


def _integer(value: int) -> Any:
    return ir.Constant(ir.IntType(32), value)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _bits(vector: Any) -> int:
    return 32 if vector.type.element == ir.FloatType() else 64


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    signature = ir.FunctionType(kind, [kind] * len(args))
    name = f"llvm.{name}.v{kind.count}f{_bits(args[0])}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) for x ≤ 0, as 2ⁿ·exp(r) with |r| ≤ ½ ln 2. Values that would breed subnormal numbers are 0."""
    # The Taylor series ends where its remainder is about one rounding error.
    mantissa, terms, lowest = (23, 6, -60.0) if _bits(x) == 32 else (52, 13, -650.0)
    integers = ir.VectorType(ir.IntType(_bits(x)), x.type.count)

    def constant(value: float, kind: Any = x.type) -> Any:
        return ir.Constant(kind, [value] * kind.count)

    rounder = constant(1.5 * 2.0**mantissa)  # adding it leaves the nearest integer in the lowest bits
    shifted = _call(builder, "fmuladd", x, constant(1 / math.log(2)), rounder)
    n = builder.fsub(shifted, rounder)
    r = _call(builder, "fmuladd", n, constant(-math.log(2)), x)  # errs by ε|x|, as x itself does
    series = constant(1 / math.factorial(terms))
    for power in reversed(range(terms)):
        series = _call(builder, "fmuladd", series, r, constant(1 / math.factorial(power)))
    exponent = builder.shl(builder.bitcast(shifted, integers), constant(mantissa, integers))
    value = builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), x.type)
    return _if_greater(builder, x, constant(lowest), value, constant(0.0))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _if_greater(builder, a, b, a, b)


fma = _lanewise(lambda builder, a, b, c: _call(builder, "fmuladd", a, b, c))
absolute = _lanewise(lambda builder, a: _call(builder, "fabs", a))
filled = _lanewise(lambda builder, like, value: value)
if_greater = _lanewise(_if_greater)
maximum = _lanewise(_larger)
exp = _lanewise(_exp)
total = _reduction(lambda builder, a, b: builder.fadd(a, b))
highest = _reduction(_larger)


def _define(symbol: Any, instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _Lanes in (type(a), type(b)) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
