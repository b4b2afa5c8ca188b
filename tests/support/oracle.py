"""Paddle's plain CPU path, which says what a model should compute."""

import numpy as np
from paddle import inference

from sampan import prims
from sampan.formats.locate import locate
from sampan.ops import lower


class Oracle:
    """A model of either format on Paddle Inference, with oneDNN and the graph passes off."""

    def __init__(self, path):
        files = locate(path)
        config = inference.Config()
        if files.weights is not None and files.weights.is_dir():
            config.set_model(str(files.weights))
        else:
            config.set_model(str(files.graph), str(files.weights or ""))
        config.disable_gpu()
        config.disable_onednn()
        config.switch_ir_optim(False)
        config.disable_glog_info()
        self._predictor = inference.create_predictor(config)
        self.feed_names = self._predictor.get_input_names()
        self.fetch_names = self._predictor.get_output_names()

    def run(self, feed):
        """The outputs for a dict of inputs, as a list in fetch order."""
        for name, array in feed.items():
            self._predictor.get_input_handle(name).copy_from_cpu(array.copy())
        self._predictor.run()
        return [self._predictor.get_output_handle(name).copy_to_cpu() for name in self.fetch_names]


def run_paddle(path, feed):
    """Run a model once."""
    return Oracle(path).run(feed)


def run_reference(program, feed, fetch=None):
    """Run a program on Sampan's NumPy evaluation, which leaves the compiler out of a comparison."""
    lowered = lower(program, fetch=fetch)
    return prims.evaluate(lowered.block, [feed[port.name] for port in lowered.feeds])


def assert_same_outputs(got, want):
    """Equal counts, shapes and types, and values within float32 rounding."""
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-5, atol=1e-5, strict=True)
