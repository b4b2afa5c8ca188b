"""The demo reads its picture, and others, with no Paddle."""

import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SCRIPT = Path(__file__).parents[1] / "demo/read.py"


def read(*arguments):
    command = [sys.executable, "-X", "importtime", SCRIPT, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "paddle" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    return done.stdout.splitlines()[0]


def test_the_shipped_picture():
    assert read() == "number.png reads: 3.14159265358979-2048"


def test_a_new_picture_of_another_size(tmp_path):
    picture = Image.new("RGB", (437, 64), "white")
    ImageDraw.Draw(picture).text((12, 32), "8867-5309.0044", "navy", ImageFont.load_default(48), "lm")
    picture.save(tmp_path / "new.png")
    assert read(tmp_path / "new.png") == "new.png reads: 8867-5309.0044"
