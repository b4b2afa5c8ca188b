"""A module of functions, and its translation into object code."""

from __future__ import annotations

import sys
from functools import cache

import llvmlite.binding as llvm

from sampan.base.target import Target
from sampan.codegen.builder import Function


class Module:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._names: dict[str, str] = {}
        self._lines: list[str] = []
        self._declarations: set[str] = set()

    def add(self, function: Function, name: str, *, exported: bool = False, optimise: bool = True) -> str:
        """Gives the function's name: a numbered `name`, or that of an identical function added before."""
        text = function.definition("@name", exported=exported, optimise=optimise)
        if text not in self._names:
            self._names[text] = name if exported else f"{name.replace(' ', '_')}.{len(self._names)}"
            self._lines.append(text.replace("@@name", "@" + self._names[text], 1))
            self._declarations |= function.declarations
        return self._names[text]

    def __str__(self) -> str:
        width = 32 * self.target.lanes
        shared = (
            f'nounwind noinline "no-builtins" "probe-stack"="inline-asm" "tune-cpu"="{self.target.tuning}"'
        )
        shared += f' "min-legal-vector-width"="{width}" "prefer-vector-width"="{width}"'
        attributes = [f"attributes #0 = {{ {shared} }}", f"attributes #1 = {{ {shared} optnone }}"]
        return "\n".join([*sorted(self._declarations), *self._lines, *attributes])

    def _prepared(self) -> tuple[llvm.TargetMachine, llvm.ModuleRef]:
        machine, module = _machine(self.target), llvm.parse_assembly(str(self), llvm.create_context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # The builder has already numbered values and hoisted invariants. Only its variables remain to promote.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return machine, module

    def object_code(self) -> bytes:
        machine, module = self._prepared()
        return bytes(machine.emit_object(module))

    def assembly(self) -> str:
        machine, module = self._prepared()
        return str(machine.emit_assembly(module))


@cache
def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    _, _, system = llvm.get_process_triple().partition("-")
    # Windows has no JITLink, and its older linker may place sections far apart.
    model = {} if sys.platform == "win32" else {"reloc": "pic", "codemodel": "small"}
    return llvm.Target.from_triple(f"{target.architecture}-{system}").create_target_machine(
        cpu="x86-64" if target.architecture == "x86_64" else "generic",
        features=",".join(f"+{feature}" for feature in target.features),
        opt=2,
        **model,
    )
