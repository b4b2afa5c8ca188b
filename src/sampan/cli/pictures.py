"""A picture as a batch of one, in the layout that a feed declares."""

from argparse import Namespace

import numpy as np

from sampan.base.dtypes import Array, DType
from sampan.base.errors import SampanError
from sampan.cli.text import shape_text

_MODES = {1: "L", 3: "RGB", -1: "RGB"}


def read_picture(path: str, shape: tuple[int, ...], dtype: DType, options: Namespace) -> Array:
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise SampanError(f"reading {path} as a picture needs Pillow: pip install pillow") from None

    channels_last = len(shape) == 4 and shape[1] not in (1, 3) and shape[3] in (1, 3)
    if len(shape) != 4 or not (channels_last or shape[1] in _MODES):
        raise SampanError(f"a picture does not fit its shape, {shape_text(shape)}")
    channels, height, width = (shape[3], *shape[1:3]) if channels_last else shape[1:]
    try:
        with Image.open(path) as opened:
            picture = ImageOps.exif_transpose(opened).convert(_MODES[channels])
    except (OSError, Image.DecompressionBombError) as error:
        raise SampanError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    height, width = options.size or _fit(picture.height, picture.width, height, width)
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)).reshape(height, width, -1)
    if options.bgr:
        pixels = pixels[..., ::-1]
    if dtype.kind not in "iu":
        pixels = _normalise(pixels, options.mean, options.std)
    return np.ascontiguousarray(pixels if channels_last else pixels.transpose(2, 0, 1), dtype)[None]


def _fit(own_height: int, own_width: int, height: int, width: int) -> tuple[int, int]:
    """The sizes that the feed fixes. One that it leaves open keeps the picture's aspect ratio."""
    scale = height / own_height if height != -1 else width / own_width if width != -1 else 1
    return (
        height if height != -1 else max(1, round(own_height * scale)),
        width if width != -1 else max(1, round(own_width * scale)),
    )


def _normalise(pixels: Array, mean: list[float], std: list[float]) -> Array:
    channels = pixels.shape[-1]
    if not {len(mean), len(std)} <= {1, channels}:
        raise SampanError(f"--mean and --std take one number, or one for each channel, and it has {channels}")
    if 0 in std:
        raise SampanError("--std cannot be 0")
    normalised: Array = (pixels / 255 - np.array(mean)) / np.array(std)
    return normalised
