"""Runs of 16 numbers that stay in SIMD registers, for the loops that LLVM vectorises poorly by itself.

It will not keep sums in registers across an inner loop, and on short arrays its tests for overlap and its
loops over the remainder cost more than the arithmetic. Arrays must be contiguous, and
of floats or of 16-bit integers, whose products are summed in 32 bits.

This writes LLVM's own code, so it is imported only on a tested numba.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16

_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        lanes = WIDTH // 2 if vector.element == types.int32 else WIDTH
        super().__init__(manager, vector, ir.VectorType(manager[vector.element].get_value_type(), lanes))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """One of LLVM's intrinsic functions, for the type of the first vector among the result and the arguments."""
    kinds = [argument.type for argument in arguments]
    vector = next(kind for kind in (result, *kinds) if isinstance(kind, ir.VectorType))
    name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, kinds), name)
    return builder.call(function, arguments, **options)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(None)
    return builder.shuffle_vector(
        builder.insert_element(empty, value, _INDEX(0)), empty, ir.VectorType(_INDEX, WIDTH)(None)
    )


def _locate(context: Any, builder: Any, kind: Any, array: Any, first: Any, end: Any) -> tuple[Any, Any, Any, Any]:
    """The type and address of the run from `first`, whether all of it lies before `end`, and which lanes do."""
    assert kind.layout == "C"
    run, left = ir.VectorType(context.get_value_type(kind.dtype), WIDTH), builder.sub(end, first)
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [first])
    lanes = ir.VectorType(left.type, WIDTH)(list(range(WIDTH)))
    whole, inside = (
        builder.icmp_signed(">=", left, left.type(WIDTH)),
        builder.icmp_signed("<", lanes, _repeat(builder, left)),
    )
    return run, builder.bitcast(address, run.as_pointer()), whole, inside


@intrinsic
def load(typing_context: Any, array: Any, first: Any, end: Any) -> Any:
    """The run of `array` from `first`, with zeros from `end` on. Single precision is widened to double."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run, address, whole, inside = _locate(context, builder, array, *arguments)
        result = cgutils.alloca_once(builder, run)
        with builder.if_else(whole) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=1), result)
            with masked:
                builder.store(
                    _call(builder, "llvm.masked.load.{}.p0", run, address, _INDEX(1), inside, run(None)), result
                )
        if array.dtype == types.float32:
            return builder.fpext(builder.load(result), ir.VectorType(ir.DoubleType(), WIDTH))
        return builder.load(result)

    return _Vector(types.float64 if array.dtype == types.float32 else array.dtype)(
        array, types.intp, types.intp
    ), generate


@intrinsic
def store(typing_context: Any, vector: Any, array: Any, first: Any, end: Any) -> Any:
    """Write a vector of floats into `array` from `first`, stopping at `end`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, address, whole, inside = _locate(context, builder, array, *arguments[1:])
        with builder.if_else(whole) as (plain, masked):
            with plain:
                builder.store(arguments[0], address, align=1)
            with masked:
                _call(builder, "llvm.masked.store.{}.p0", ir.VoidType(), arguments[0], address, _INDEX(1), inside)

    return types.void(vector, array, types.intp, types.intp), generate


@intrinsic
def zeros(typing_context: Any, array: Any) -> Any:
    """Where a sum of products of this array's runs starts."""
    vector = _Vector(types.int32 if array.dtype == types.int16 else array.dtype)
    return vector(array), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, where `a` may be a single number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = arguments[0] if a == b else _repeat(builder, arguments[0])
        if b == c:
            return _call(builder, "llvm.fmuladd.{}", factor.type, factor, *arguments[1:])
        # Integer products are summed in pairs, which is a single instruction.
        products = builder.mul(*(builder.sext(run, ir.VectorType(_INDEX, WIDTH)) for run in arguments[:2]))
        lanes = (arguments[2].type(list(range(first, WIDTH, 2))) for first in (0, 1))
        return builder.add(
            builder.add(*(builder.shuffle_vector(products, products, half) for half in lanes)), arguments[2]
        )

    return c(a, b, c), generate


@intrinsic
def add_up(typing_context: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = arguments[0].type.element
        if vector.element == types.int32:
            return _call(builder, "llvm.vector.reduce.add.{}", element, *arguments)
        return _call(builder, "llvm.vector.reduce.fadd.{}", element, element(-0.0), *arguments, fastmath=("reassoc",))

    return vector.element(vector), generate
