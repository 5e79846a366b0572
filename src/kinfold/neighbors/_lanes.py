"""Sixteen floats, or a *quad* of four, that Numba keeps in vector registers.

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

WIDTH, QUAD = 16, 4
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int32: ir.IntType(32),
}


class _LanesType(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes[{width} {dtype}]")

    @property
    def vector(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.dtype], self.width)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointer: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointer)


def _unary(emit: Callable[[Any, Any], Any]) -> Any:
    def typer(_context: Any, a: Any) -> Any:
        return a(a), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typer)


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(_context: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda _c, builder, _s, args: emit(builder, *args)

    return intrinsic(typer)


def _less(builder: Any, a: Any, b: Any) -> Any:
    is_integer = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if is_integer else builder.fcmp_ordered)("<", a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_less(builder, a, b), a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_less(builder, b, a), a, b)


add = _binary(lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b, flags=("contract",)))
multiply = _binary(lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
divide = _binary(lambda builder, a, b: builder.fdiv(a, b))
larger = _binary(_larger)
smaller = _binary(_smaller)
raised = _binary(lambda builder, a, b: _call(builder, "pow", a, b))
absolute = _unary(lambda builder, a: _call(builder, "fabs", a))
root = _unary(lambda builder, a: _call(builder, "sqrt", a))


def _splat(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _spreader(dtype: Any, width: int = WIDTH) -> Any:
    kind = _LanesType(dtype, width)

    def typer(_context: Any, value: Any) -> Any:
        return kind(dtype), lambda _c, builder, _s, args: _splat(builder, args[0], kind.vector)

    return intrinsic(typer)


# One value in every lane.
spread, spread64 = _spreader(types.float32), _spreader(types.float64)
spread_count, spread_quad = _spreader(types.int32), _spreader(types.float64, QUAD)


def _loader(width: int) -> Any:
    def typer(_context: Any, array: Any, start: Any) -> Any:
        kind = _LanesType(array.dtype, width)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, kind.vector.as_pointer())
            return builder.load(address, align=4)

        return kind(array, types.intp), emit

    return intrinsic(typer)


# (array, start): the values from `array.flat[start]` on, unchecked.
load, load_quad = _loader(WIDTH), _loader(QUAD)


@intrinsic
def store(_context: Any, array: Any, start: Any, a: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, a.vector.as_pointer())
        builder.store(args[2], address, align=4)

    return types.void(array, types.intp, _LanesType(array.dtype, a.width)), emit


@intrinsic
def store_transposed(_context: Any, array: Any, start: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Store lane i of the four quads together, from `array.flat[start + i * WIDTH]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def mix(x: Any, y: Any, *picks: int) -> Any:
            return builder.shuffle_vector(x, y, ir.VectorType(ir.IntType(32), QUAD)(picks))

        first = _address(context, builder, signature, args, a.vector.as_pointer())
        for i in range(QUAD):
            picks, half = (i % 2, i % 2 + 4, i % 2 + 2, i % 2 + 6), i // 2 * 2
            pairs = mix(*args[2:4], *picks), mix(*args[4:6], *picks)
            address = builder.gep(first, [ir.IntType(32)(i * WIDTH // QUAD)])
            builder.store(mix(*pairs, half, half + 1, half + 4, half + 5), address, align=4)

    return types.void(array, types.intp, a, a, a, a), emit


@intrinsic
def prefetch(_context: Any, array: Any, start: Any) -> Any:
    """Begin to bring `array.flat[start]` into the cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, cgutils.voidptr_t)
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


# The result is in every lane.
least = _unary(lambda builder, a: _fold(builder, a, _smaller))
most = _unary(lambda builder, a: _fold(builder, a, _larger))


@intrinsic
def lane(_context: Any, a: Any, which: Any) -> Any:
    return a.dtype(a, types.intp), lambda _c, builder, _s, args: builder.extract_element(*args)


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
        ones = builder.zext(_less(builder, *args[1:]), args[0].type)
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
def where_below(_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return a(a, a, a, a), emit


@intrinsic
def shift_left(_context: Any, a: Any, places: Any) -> Any:
    """Shift each float64's bit pattern."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        patterns = builder.bitcast(args[0], ir.VectorType(ir.IntType(64), a.width))
        shifted = builder.shl(patterns, _splat(builder, args[1], patterns.type))
        return builder.bitcast(shifted, a.vector)

    return a(a, types.int64), emit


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
