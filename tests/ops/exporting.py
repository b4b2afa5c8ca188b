"""Writing a case to disk with Paddle's own exporters."""

import contextlib
import warnings

import paddle

from ops.legacy_api import writing_legacy_ops


def export(case, format, dynamic, folder):
    """Save the case as `folder/model.*`, with the feeds `x0`, `x1` and so on."""
    if format == "translated":
        return _translate(export(case, "legacy", dynamic, folder))
    specs = [
        paddle.static.InputSpec(input.declared_shape(dynamic), input.dtype, f"x{position}")
        for position, input in enumerate(case.inputs)
    ]
    paddle.seed(0)
    guard = writing_legacy_ops() if format == "legacy" else contextlib.nullcontext()
    with warnings.catch_warnings(action="ignore"), guard, paddle.utils.unique_name.guard():
        (_save_traced if case.is_traced else _save_static)(case.function, specs, str(folder / "model"))
    return folder


def _save_traced(function, specs, prefix):
    paddle.disable_static()
    paddle.jit.save(paddle.jit.to_static(function, input_spec=specs, full_graph=True), prefix)


def _save_static(function, specs, prefix):
    paddle.enable_static()
    try:
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup), paddle.static.scope_guard(paddle.static.Scope()):
            feeds = [paddle.static.data(spec.name, spec.shape, spec.dtype) for spec in specs]
            results = paddle.utils.flatten(function(*feeds))
            executor = paddle.static.Executor(paddle.CPUPlace())
            if startup.global_block().ops:
                executor.run(startup)
            paddle.static.save_inference_model(prefix, feeds, results, executor, program=main)
    finally:
        paddle.disable_static()


def _translate(folder):
    """Replace a legacy graph with the PIR that Paddle makes of it, as in models converted for Paddle 3."""
    graph = folder / "model.pdmodel"
    program = paddle.pir.translate_to_pir(paddle.base.core.ProgramDesc(graph.read_bytes()))
    paddle.base.core.serialize_pir_program(program, str(folder / "model.json"))
    graph.unlink()
    return folder
