"""The way out to Python, for the rare op that primitives cannot express."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from sampan.base.dtypes import Array
from sampan.base.errors import SampanError
from sampan.ir import TensorType, Value
from sampan.prims.primitive import Primitive


def _call(*arrays: Array, function: str, type: TensorType, options: tuple[tuple[str, Any], ...]) -> Any:
    return pkgutil.resolve_name(function)(*arrays, **dict(options))


HOST = Primitive("host", lambda *_, function, type, options: type, _call, pure=False)


def host(
    function: Callable[..., Array], operands: Sequence[Value], type: TensorType, **options: Any
) -> Value:
    """Call `function(*arrays, **options)` on every run. Sizes among the options arrive as integers.

    Compiled models find the function again by name, so it must be defined at the top of a module.
    """
    if "<" in function.__qualname__:
        raise SampanError(f"the host function {function.__qualname__} must be defined at the top of a module")
    name = f"{function.__module__}:{function.__qualname__}"
    return HOST.build(*operands, function=name, type=type, options=tuple(options.items()))
