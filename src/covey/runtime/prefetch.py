"""`prefetch(array, index)`: a software prefetch instruction for kernels.

It never faults, so the index may be out of bounds.
"""

from functools import cached_property
from typing import Any


class _Prefetch:
    def __call__(self, array: Any, index: int) -> None:
        """A no-op when JIT compilation is disabled."""

    @cached_property
    def _numba_type_(self) -> Any:
        """Built when a kernel is first compiled, so that importing this does not import Numba."""
        from numba import extending, types
        from numba.core import cgutils, registry

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, [arguments[1]])
            function_type = cgutils.ir.FunctionType(
                cgutils.ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3]
            )
            function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
            flags = map(cgutils.int32_t, (0, 3, 1))  # read access, highest locality, data cache
            builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), *flags])
            return context.get_dummy_value()

        intrinsic = extending.intrinsic(
            lambda _, array, index: (types.none(array, types.intp), generate_code)
        )
        registry.cpu_target.typing_context.refresh()
        return registry.cpu_target.typing_context.resolve_value_type(intrinsic)


prefetch = _Prefetch()
