"""A hint to the processor, for kernels that would otherwise wait for memory."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from neutronid.core.arrays import Array

CACHE_LINE_BYTES = 64


def prefetch(array: Array, offset_bytes: int) -> None:
    """Start to bring a line of memory into the cache. It does nothing outside a kernel.

    Parameters
    ----------
    array
        The array that will soon be read.
    offset_bytes
        The place, from the array's start. One beyond its end is harmless, as nothing is read.
    """


@intrinsic  # type: ignore[untyped-decorator]
def _hint(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # For reading, into every level of the cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return types.void(types.int64), generate


@overload(prefetch, inline="always", strict=False)  # type: ignore[untyped-decorator]
def _compiled_prefetch(array: Any, offset_bytes: Any) -> Callable[..., None]:
    return lambda array, offset_bytes: _hint(types.int64(array.ctypes.data) + offset_bytes)
