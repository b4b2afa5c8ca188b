"""The layers of neural networks. Importing a module registers its ops."""

from sampan.ops.nn import (
    activations,
    attention,
    convolution,
    decoding,
    indexed_pooling,
    interpolation,
    layers,
    losses,
    normalization,
    pooling,
    quantization,
    rearranging,
    recurrent,
    sampling,
    sequence_losses,
)

__all__ = [
    "activations", "attention", "convolution", "decoding", "indexed_pooling", "interpolation",
    "layers", "losses", "normalization", "pooling", "quantization", "rearranging", "recurrent",
    "sampling", "sequence_losses",
]  # fmt: skip
