"""Train the demo model with Paddle, and write demo/model and demo/number.png.

    python demo/train.py

The model is a fully convolutional CTC reader of printed numbers, so it takes lines of any width.
Its training lines are rendered as it goes, in Pillow's built-in font.
"""

import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from reader import ALPHABET, HEIGHT, to_input, to_text

HERE = Path(__file__).parent
STEPS, BATCH, WIDTH, LONGEST = 1500, 16, 128, 6

font = functools.cache(ImageFont.load_default)


def block(inputs: int, outputs: int, window, stride, padding) -> nn.Layer:
    convolution = nn.Conv2D(inputs, outputs, window, stride, padding, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs), nn.Hardswish())


class Reader(nn.Layer):
    """N×1×32×W pictures to N×⌈W/4⌉×13 class probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            block(1, 16, 3, 2, 1),
            block(16, 32, 3, 2, 1),
            block(32, 48, 3, (2, 1), 1),
            block(48, 64, (4, 3), 1, (0, 1)),
        )
        self.head = nn.Linear(64, len(ALPHABET) + 1)

    def forward(self, x):
        logits = self.head(self.features(x).squeeze(2).transpose([0, 2, 1]))
        return logits if self.training else nn.functional.softmax(logits)  # The CTC loss takes logits.


def render(text: str, width: int, rng: np.random.Generator) -> Image.Image:
    """The text at a random size, place, slant, contrast and sharpness, with noise."""
    typeface = font(int(rng.integers(19, 29)))
    picture = Image.new("L", (width, HEIGHT), int(rng.integers(170, 256)))
    left = rng.uniform(3, width - typeface.getlength(text) - 3)
    ink = int(rng.integers(0, 90))
    ImageDraw.Draw(picture).text((left, HEIGHT / 2 + rng.uniform(-3, 3)), text, ink, typeface, "lm")
    slant = rng.uniform(-0.15, 0.15)
    shear = (1, slant, -slant * HEIGHT / 2, 0, 1, 0)
    paper = picture.getpixel((0, 0))
    picture = picture.transform(
        picture.size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR, fillcolor=paper
    )
    picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8)))
    noisy = np.asarray(picture) + rng.normal(0, rng.uniform(0, 12), (HEIGHT, width))
    return Image.fromarray(noisy.clip(0, 255).astype("uint8"))


def random_lines(count: int, rng: np.random.Generator) -> tuple[list[str], paddle.Tensor]:
    texts = ["".join(rng.choice(list(ALPHABET), rng.integers(2, LONGEST + 1))) for _ in range(count)]
    return texts, paddle.to_tensor(np.stack([to_input(render(text, WIDTH, rng)) for text in texts]))


def ctc_loss(logits: paddle.Tensor, texts: list[str]) -> paddle.Tensor:
    labels = [[ALPHABET.find(character) + 1 for character in text.ljust(LONGEST)] for text in texts]
    return nn.functional.ctc_loss(
        logits.transpose([1, 0, 2]),
        paddle.to_tensor(labels, "int32"),
        paddle.full([len(texts)], logits.shape[1], "int64"),
        paddle.to_tensor([len(text) for text in texts], "int64"),
    )


def train(rng: np.random.Generator) -> Reader:
    reader = Reader()
    rate = paddle.optimizer.lr.OneCycleLR(0.01, STEPS, phase_pct=0.1)
    optimizer = paddle.optimizer.AdamW(rate, parameters=reader.parameters())
    for step in range(1, STEPS + 1):
        texts, lines = random_lines(BATCH, rng)
        loss = ctc_loss(reader(lines), texts)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        if step % 100 == 0:
            print(f"step {step}: loss {float(loss):.4f}", flush=True)
    reader.eval()
    return reader


def export(reader: Reader, folder: Path) -> None:
    line = paddle.static.InputSpec([None, 1, HEIGHT, None], "float32", "x")
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:  # Paddle also writes a pickle that inference never reads.
        paddle.jit.save(reader, f"{scratch}/inference", input_spec=[line])
        for name in ("inference.json", "inference.pdiparams"):
            shutil.copyfile(Path(scratch, name), folder / name)


def main() -> None:
    paddle.seed(0)
    rng = np.random.default_rng(0)
    reader = train(rng)
    texts, lines = random_lines(500, rng)
    right = sum(to_text(scores) == text for scores, text in zip(reader(lines).numpy(), texts))
    print(f"{right} of {len(texts)} new lines read exactly")
    export(reader, HERE / "model")
    render("3.14159265358979-2048", 320, rng).save(HERE / "number.png")


if __name__ == "__main__":
    main()
