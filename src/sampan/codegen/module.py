"""A module of functions, and its translation into object code."""

from __future__ import annotations

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from sampan.base.target import Target
from sampan.codegen.builder import Function

#: Instructions that are handed to LLVM at a time.
_PART_LINES = 6000


class Module:
    """LLVM releases the GIL, so it translates each part while Python goes on to build the next."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._names: dict[str, str] = {}
        self._headers: dict[str, str] = {}
        self._parts: list[str] = []
        self._objects: list[Future[bytes]] = []
        self._translator = ThreadPoolExecutor(1)
        self._pending: dict[str, Function] = {}
        self._definitions: list[str] = []
        self._lines = 0

    def add(self, function: Function, name: str, *, exported: bool = False, optimise: bool = True) -> str:
        """Gives the function's name: a numbered `name`, or that of an identical function added before."""
        body = f"#{int(not optimise)} {function.body}"
        key = function.signature("") + body
        if key not in self._names:
            name = self._names[key] = name if exported else f"{name.replace(' ', '_')}.{len(self._names)}"
            self._headers[name], self._pending[name] = function.signature(name), function
            self._definitions.append(f"define {self._headers[name]} {body}")
            self._lines += body.count("\n")
            if self._lines > _PART_LINES:
                self._end_part()
        return self._names[key]

    def _end_part(self) -> None:
        functions = self._pending.values()
        earlier = set().union(*(f.callees for f in functions)) & self._headers.keys() - self._pending.keys()
        declarations = {f"declare {self._headers[name]}" for name in earlier}.union(
            *(f.declarations for f in functions)
        )
        width = 32 * self.target.lanes
        shared = 'nounwind noinline "no-builtins" "probe-stack"="inline-asm"'
        shared += f' "tune-cpu"="{self.target.tuning}"'
        shared += f' "min-legal-vector-width"="{width}" "prefer-vector-width"="{width}"'
        attributes = [f"attributes #0 = {{ {shared} }}", f"attributes #1 = {{ {shared} optnone }}"]
        self._parts.append(text := "\n".join([*sorted(declarations), *self._definitions, *attributes]))
        self._objects.append(
            self._translator.submit(_translate, text, self.target, llvm.TargetMachine.emit_object)
        )
        self._pending, self._definitions, self._lines = {}, [], 0

    def object_code(self) -> list[bytes]:
        """Object files that are to be linked together. Nothing can be added afterwards."""
        if self._pending:
            self._end_part()
        self._translator.shutdown()
        return [part.result() for part in self._objects]

    def __str__(self) -> str:
        self.object_code()
        return "\n\n".join(self._parts)

    def assembly(self) -> str:
        self.object_code()
        return "\n".join(
            _translate(part, self.target, llvm.TargetMachine.emit_assembly) for part in self._parts
        )


def _translate(text: str, target: Target, emit: Callable[[Any, Any], Any]) -> Any:
    machine = _machine(target)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # The builder has numbered values and hoisted invariants. Only its variables remain to promote.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return emit(machine, module)


@cache
def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    _, _, system = llvm.get_process_triple().partition("-")
    # Windows has no JITLink, and its older linker may place sections far apart.
    model = {} if sys.platform == "win32" else {"reloc": "pic", "codemodel": "small"}
    return llvm.Target.from_triple(f"{target.architecture}-{system}").create_target_machine(
        cpu="x86-64" if target.architecture == "x86_64" else "generic",
        features=",".join(f"+{feature}" for feature in target.features),
        opt=2,
        **model,
    )
