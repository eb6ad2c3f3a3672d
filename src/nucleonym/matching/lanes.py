"""Arithmetic on `WIDTH` numbers at once, for use inside kernels.

Rows of costs are so short that a loop vectorised by the compiler spends most of its time on
set-up and remainders. These operations have neither: they always touch `WIDTH` entries, so
arrays must be contiguous and padded to match.

numba's cache does not notice edits to this file. Delete `__pycache__` after making any.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 16

# Callers leave out the first argument, which numba's type hints do not know.
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("nucleonym.Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    """A pointer to `WIDTH` entries, from arguments that start with an array and an index."""
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


@_operation
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]`, from float32 or float64."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, array, arguments), align=4)
        return builder.fpext(values, _VECTOR)

    return _LANES(array, types.intp), emit


@_operation
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + WIDTH] = values`, into float64."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=8)

    return types.void(array, types.intp, _LANES), emit


@_operation
def repeat(_: Any, value: Any) -> Any:
    """The same number in every lane."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float64), emit


@_operation
def add(_: Any, a: Any, b: Any) -> Any:
    """The sum in each lane."""
    return _LANES(_LANES, _LANES), lambda _context, builder, _, arguments: builder.fadd(*arguments)


@_operation
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller number in each lane."""

    def emit(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)

    return _LANES(_LANES, _LANES), emit
