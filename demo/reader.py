"""What goes into the demo model and what comes out. Training and reading share it."""

import itertools

import numpy as np
from PIL import Image

HEIGHT = 32
#: Class 0 is CTC's blank, and class i is `ALPHABET[i - 1]`.
ALPHABET = "0123456789-."


def to_input(picture: Image.Image) -> np.ndarray:
    """One line of text as a 1×32×W array in [-1, 1], at the picture's own aspect ratio."""
    width = round(picture.width * HEIGHT / picture.height)
    grey = picture.convert("L").resize((width, HEIGHT), Image.Resampling.BILINEAR)
    return np.asarray(grey, "float32")[None] / 127.5 - 1


def to_text(scores: np.ndarray) -> str:
    """Greedy CTC decoding of steps × classes: the best class at each step, less repeats and blanks."""
    return "".join(ALPHABET[best - 1] for best, _ in itertools.groupby(scores.argmax(-1)) if best)
