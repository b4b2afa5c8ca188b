import numpy as np
import paddle
import pytest
from support.legacy_programs import LegacyProgram


@pytest.fixture
def affine():
    """A legacy program for `x @ w + b`, whose weights' order as strings is not their order of use."""
    rng = np.random.default_rng(0)
    program = LegacyProgram()
    program.input("x", rng.standard_normal((2, 3), "float32"), shape=[-1, 3])
    program.weight("w_2", rng.standard_normal((3, 4), "float32"))
    program.weight("w_10/bias", rng.standard_normal(4, "float32"))
    for name in ("product", "y"):
        program.declare(name, [-1, 4])
    program.op("mul", {"X": "x", "Y": "w_2"}, {"Out": "product"})
    program.op("elementwise_add", {"X": "product", "Y": "w_10/bias"}, {"Out": "y"}, axis=1)
    program.output("y")
    return program


class _Small(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = paddle.nn.Conv2D(3, 4, 3), paddle.nn.BatchNorm2D(4)

    def forward(self, x, gain):
        features = paddle.nn.functional.max_pool2d(self.norm(self.conv(x)), 2)
        if features.sum() > 0:
            features = features * gain
        return paddle.concat([features, features.exp()], 1), features.mean()


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The folder of a small model that Paddle wrote as PIR JSON, and a feed for it. Copy it to alter it."""
    folder = tmp_path_factory.mktemp("exported")
    paddle.seed(0)
    net = _Small()
    net.eval()
    specs = [
        paddle.static.InputSpec([None, 3, None, None], name="x"),
        paddle.static.InputSpec([1], name="gain"),
    ]
    paddle.jit.save(net, str(folder / "inference"), input_spec=specs)
    x = np.random.default_rng(0).standard_normal((2, 3, 8, 9), "float32")
    return folder, {"x": x, "gain": np.array([0.5], "float32")}
