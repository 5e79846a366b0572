"""Sixteen float32 values that Numba keeps in vector registers.

LLVM lowers these operations to whatever the processor has (AVX-512, AVX2 or NEON). Its
auto-vectoriser cannot keep several running sums in registers across a loop over features, which
is what makes brute force fast.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, vectors)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _unary(emit: Callable[[Any, Any], Any]) -> Any:
    def typer(_context: Any, a: Any) -> Any:
        return _LANES(_LANES), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typer)


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(_context: Any, a: Any, b: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typer)


add = _binary(lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b))
multiply = _binary(lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
raised = _binary(lambda builder, a, b: _call(builder, "pow", a, b))
absolute = _unary(lambda builder, a: _call(builder, "fabs", a))
root = _unary(lambda builder, a: _call(builder, "sqrt", a))


@intrinsic
def spread(_context: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), emit


@intrinsic
def load(_context: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]` of a flat float32 array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_context: Any, array: Any, start: Any, a: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _LANES), emit


@intrinsic
def least(_context: Any, a: Any) -> Any:
    """The smallest lane's value, in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        smallest, step = args[0], WIDTH // 2
        while step:
            partners = ir.VectorType(ir.IntType(32), WIDTH)([i ^ step for i in range(WIDTH)])
            other = builder.shuffle_vector(smallest, smallest, partners)
            smallest = builder.select(builder.fcmp_ordered("<", smallest, other), smallest, other)
            step //= 2
        return smallest

    return _LANES(_LANES), emit


@intrinsic
def below(_context: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i says whether a[i] < b[i]."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LANES, _LANES), emit


@intrinsic
def lowest_bit(_context: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(_context: Any, bits: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@intrinsic
def lane_bits(_context: Any, a: Any, lane: Any) -> Any:
    """The bit pattern of a[lane]. Non-negative floats sort as their bit patterns do."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.extract_element(*args), ir.IntType(32))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LANES, types.int64), emit
