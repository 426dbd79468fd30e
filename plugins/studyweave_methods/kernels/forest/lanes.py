"""Sixteen numbers as one value inside a kernel, with `+ - * /` and `<` working lane by lane.

numba vectorizes only long loops, and a tree's loops are short. These are LLVM's generic vectors, which it
compiles to whatever the processor has. numba's cache does not see edits to this file: delete it after one.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from studyweave.api import Array

LANES = 16
_CACHE_LINE = 64

_intrinsic = cast(Callable[[Callable[..., Any]], Any], extending.intrinsic)


def lane_rows(count: int, dtype: type) -> Array:
    """Zeroed rows end to end, for `load` and `store`, placed so that none straddles two cache lines."""
    size = count * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


class _LanesModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, lanes: Lanes) -> None:
        number = models.lookup(lanes.dtype).get_value_type()
        super().__init__(models, lanes, ir.VectorType(number, lanes.count))


extending.register_model(Lanes)(_LanesModel)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(
        builder.bitcast(data, context.get_value_type(Lanes(array_type.dtype)).as_pointer()), [index]
    )


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(picks))(picks))


@_intrinsic
def load(typing: Any, rows: Any, index: Any) -> Any:
    """A row of an array from `lane_rows`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, rows, *arguments), align=1)

    return Lanes(rows.dtype)(rows, types.intp), emit


@_intrinsic
def store(typing: Any, rows: Any, index: Any, lanes: Any) -> Any:
    """Set a row, or several from a `join`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _row_pointer(context, builder, rows, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(pointer, arguments[2].type.as_pointer()), align=1)

    return types.none(rows, types.intp, Lanes(rows.dtype, lanes.count)), emit


@_intrinsic
def transpose(typing: Any, source: Any, starts: Any, offset: Any, rows: Any) -> Any:
    """Turn the square of `source`'s rows `starts[lane] + offset` into the 16 `rows` from `16 * offset`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source_array, starts_array, shift, rows_array = arguments
        firsts = builder.load(_row_pointer(context, builder, starts, starts_array, shift.type(0)), align=1)
        square = []
        for lane in range(LANES):
            index = builder.add(builder.extract_element(firsts, cgutils.int32_t(lane)), shift)
            square.append(builder.load(_row_pointer(context, builder, source, source_array, index), align=1))
        # Interleave within halves three times, then swap quarters: these shuffles are cheap everywhere.
        low = [half + i + other for half in (0, 8) for i in range(4) for other in (0, LANES)]
        halves = [*range(8), *range(LANES, LANES + 8)]
        for _ in range(3):
            pairs = [(square[i], square[i + 4]) for i in (0, 1, 2, 3, 8, 9, 10, 11)]
            square = [_shuffle(builder, *pair, [i + up for i in low]) for pair in pairs for up in (0, 4)]
        for row in range(LANES):
            turned = _shuffle(
                builder, square[row % 8], square[row % 8 + 8], [i + row // 8 * 8 for i in halves]
            )
            index = builder.add(builder.mul(shift, shift.type(LANES)), shift.type(row))
            builder.store(turned, _row_pointer(context, builder, rows, rows_array, index), align=1)

    return types.none(source, starts, types.intp, rows), emit


@_intrinsic
def spread(typing: Any, number: Any, dtype: Any) -> Any:
    """One number in every lane."""
    result = Lanes(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(context.get_constant_null(result), arguments[0], cgutils.int32_t(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return result(result.dtype, dtype), emit


@_intrinsic
def join(typing: Any, first: Any, second: Any) -> Any:
    """Rows end to end as one value, which uses the widest registers that the processor has."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[1], list(range(2 * first.count)))

    return Lanes(first.dtype, 2 * first.count)(first, first), emit


@_intrinsic
def widen(typing: Any, lanes: Any) -> Any:
    """uint16 as int32, or int32 as float32."""
    result, instruction = {types.uint16: (types.int32, "zext"), types.int32: (types.float32, "sitofp")}[
        lanes.dtype
    ]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], context.get_value_type(Lanes(result)))

    return Lanes(result)(lanes), emit


@_intrinsic
def where(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return chosen(condition, chosen, chosen), emit


@_intrinsic
def short_range(typing: Any, start: Any, stop: Any) -> Any:
    """`range`, and a request to leave the calling function's loops rolled.

    Unrolling gives a loop a second exit, which for a few turns costs more in wrong guesses than it saves.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_function(range, signature)(builder, arguments)

    return types.RangeType(types.intp)(types.intp, types.intp), emit


def _define_operator(operation: Any, result: Callable[[Lanes], Lanes], emit: Callable[..., Any]) -> None:
    def result_type(left: Any, right: Any) -> Lanes | None:
        return result(left) if isinstance(left, Lanes) and left == right else None

    extending.type_callable(operation)(lambda typing: result_type)
    extending.lower_builtin(operation, Lanes, Lanes)(
        lambda context, builder, signature, arguments: emit(builder, signature.args[0].dtype, *arguments)
    )


def _define_arithmetic(operation: Any, on_integers: str, on_floats: str) -> None:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if dtype in types.real_domain else on_integers)(left, right)

    _define_operator(operation, lambda lanes: lanes, emit)


def _emit_less(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
    if dtype in types.real_domain:
        return builder.fcmp_ordered("<", left, right)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)("<", left, right)


_define_arithmetic(operator.add, "add", "fadd")
_define_arithmetic(operator.sub, "sub", "fsub")
_define_arithmetic(operator.mul, "mul", "fmul")
_define_arithmetic(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.lt, lambda lanes: Lanes(types.boolean, lanes.count), _emit_less)
