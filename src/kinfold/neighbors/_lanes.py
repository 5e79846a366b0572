"""Sixteen floats that Numba keeps in vector registers.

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
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int32: ir.IntType(32),
}


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes[{dtype}]")


def _vector(dtype: Any) -> Any:
    return ir.VectorType(_ELEMENTS[dtype], WIDTH)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _vector(numba_type.dtype))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{WIDTH}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    pointer = _vector(signature.args[0].dtype).as_pointer()
    return builder.bitcast(builder.gep(data, [args[1]]), pointer)


def _unary(emit: Callable[[Any, Any], Any]) -> Any:
    def typer(_context: Any, a: Any) -> Any:
        return a(a), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typer)


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(_context: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typer)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


add = _binary(lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b, flags=("contract",)))
multiply = _binary(lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
divide = _binary(lambda builder, a, b: builder.fdiv(a, b))
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(_smaller)
raised = _binary(lambda builder, a, b: _call(builder, "pow", a, b))
absolute = _unary(lambda builder, a: _call(builder, "fabs", a))
root = _unary(lambda builder, a: _call(builder, "sqrt", a))


def _spreader(dtype: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(_vector(dtype)(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    def typer(_context: Any, value: Any) -> Any:
        return _LanesType(dtype)(dtype), emit

    return intrinsic(typer)


# One value in every lane.
spread, spread64 = _spreader(types.float32), _spreader(types.float64)
spread_count = _spreader(types.int32)


@intrinsic
def load(_context: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]` of a flat array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LanesType(array.dtype)(array, types.intp), emit


@intrinsic
def store(_context: Any, array: Any, start: Any, a: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _LanesType(array.dtype)), emit


@intrinsic
def prefetch(_context: Any, array: Any, start: Any) -> Any:
    """Begin to bring `array.flat[start]` into the cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[ir.IntType(32)] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(ir.IntType(32), (0, 3, 1))])  # read, keep, data

    return types.void(array, types.intp), emit


def _fold(builder: Any, a: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    step = WIDTH // 2
    while step:
        partners = ir.VectorType(ir.IntType(32), WIDTH)([i ^ step for i in range(WIDTH)])
        a = combine(builder, a, builder.shuffle_vector(a, a, partners))
        step //= 2
    return a


least = _unary(lambda builder, a: _fold(builder, a, _smaller))  # in every lane


@intrinsic
def total(_context: Any, a: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        sums = _fold(builder, args[0], ir.IRBuilder.fadd)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return a.dtype(a), emit


@intrinsic
def below(_context: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i says whether a[i] < b[i]."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), emit


@intrinsic
def count_below(_context: Any, counts: Any, a: Any, b: Any) -> Any:
    """`counts`, plus one where a[i] < b[i]."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        ones = builder.zext(builder.fcmp_ordered("<", *args[1:]), args[0].type)
        return builder.add(args[0], ones)

    return counts(counts, a, a), emit


def _adder_where(comparison: str) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        sums, terms, a, b = args
        holds = builder.fcmp_ordered(comparison, a, b)
        return builder.select(holds, builder.fadd(sums, terms), sums)

    def typer(_context: Any, sums: Any, terms: Any, a: Any, b: Any) -> Any:
        return sums(sums, sums, sums, sums), emit

    return intrinsic(typer)


# (sums, terms, a, b): `sums`, plus `terms` in the lanes where a < b, or where a != b.
add_where_below, add_where_unequal = _adder_where("<"), _adder_where("!=")


@intrinsic
def lowest_bit(_context: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def lane_bits(_context: Any, a: Any, lane: Any) -> Any:
    """The bit pattern of a[lane]. Non-negative floats sort as their bit patterns do."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.extract_element(*args), ir.IntType(32))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LanesType(types.float32), types.int64), emit
