"""The layers of neural networks. Importing a module registers its ops."""

from sampan.ops.nn import (
    activations,
    convolution,
    decoding,
    interpolation,
    layers,
    normalization,
    pooling,
    quantization,
    rearranging,
    recurrent,
    sampling,
)

__all__ = [
    "activations", "convolution", "decoding", "interpolation", "layers", "normalization", "pooling",
    "quantization", "rearranging", "recurrent", "sampling",
]  # fmt: skip
