"""Loads object code into this process."""

from __future__ import annotations

import ctypes
import itertools
import sys
from functools import cache
from typing import Any

import llvmlite.binding as llvm

_serial = itertools.count()


@cache
def _jit() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32")


def link(object_code: list[bytes], name: str, result: Any, *parameters: Any) -> Any:
    """The function that the code exports as `name`. Calls release the GIL. The code is freed with it."""
    builder = llvm.JITLibraryBuilder().add_current_process().export_symbol(name)
    for part in object_code:
        builder.add_object_img(part)
    library = builder.link(_jit(), f"sampan{next(_serial)}")
    function: Any = ctypes.CFUNCTYPE(result, *parameters)(library[name])
    function.library = library
    return function
