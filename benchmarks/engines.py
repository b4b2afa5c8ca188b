"""Each engine behind one interface, in float32. These run inside a worker, so imports are local."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

Feed = dict[str, np.ndarray]
Runner = Callable[[Feed], list[np.ndarray]]


class Setup(NamedTuple):
    """One way to run a model on an engine."""

    engine: str
    graph: str
    params: str
    options: list[str]

    def __str__(self) -> str:
        return " ".join([self.engine, Path(self.graph).suffix, *self.options])


def load_sampan(setup: Setup, threads: int, sample: Feed) -> Runner:
    import sampan

    return sampan.compile(setup.graph, threads=threads).run


def load_paddle(setup: Setup, threads: int, sample: Feed) -> Runner:
    from paddle import inference

    config = inference.Config(setup.graph, setup.params)
    config.disable_gpu()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(threads)
    config.switch_ir_optim("plain" not in setup.options)
    if "onednn" in setup.options:
        config.enable_mkldnn()
    else:
        config.disable_mkldnn()
    if "pir" in setup.options:
        config.enable_new_ir(True)
        config.enable_new_executor(True)
        config.set_optimization_level(3)
    predictor = inference.create_predictor(config)
    inputs = {name: predictor.get_input_handle(name) for name in predictor.get_input_names()}
    outputs = [predictor.get_output_handle(name) for name in predictor.get_output_names()]

    def run(feed: Feed) -> list[np.ndarray]:
        for name, handle in inputs.items():
            handle.copy_from_cpu(feed[name])
        predictor.run()
        return [handle.copy_to_cpu() for handle in outputs]

    return run


def load_openvino(setup: Setup, threads: int, sample: Feed) -> Runner:
    import openvino

    from benchmarks.workspace import BUILD

    core, model = openvino.Core(), setup.graph
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    if "cached" in setup.options:
        settings["CACHE_DIR"] = str(BUILD / "openvino-cache")
    if "static" in setup.options:
        model = core.read_model(model)
        model.reshape({name: list(array.shape) for name, array in sample.items()})
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())


def load_onnxruntime(setup: Setup, threads: int, sample: Feed) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    if "static" in setup.options:
        import onnx

        for port in onnx.load(setup.graph).graph.input:
            for dim, size in zip(port.type.tensor_type.shape.dim, sample[port.name].shape):
                if dim.dim_param:
                    options.add_free_dimension_override_by_name(dim.dim_param, size)
    session = onnxruntime.InferenceSession(setup.graph, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


class Engine(NamedTuple):
    title: str
    distribution: str
    load: Callable[[Setup, int, Feed], Runner]


ENGINES = {
    "sampan": Engine("Sampan", "sampan", load_sampan),
    "paddle": Engine("Paddle", "paddlepaddle", load_paddle),
    "openvino": Engine("OpenVINO", "openvino", load_openvino),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", load_onnxruntime),
}
