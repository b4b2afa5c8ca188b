"""Read the number in a picture with the demo model: `python demo/read.py [PICTURE]`."""

import argparse
import time
import timeit
from pathlib import Path

from PIL import Image
from reader import to_input, to_text

import sampan

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=HERE / "number.png")
    picture = parser.parse_args().picture
    batch = to_input(Image.open(picture))[None]

    start = time.perf_counter()
    model = sampan.compile(HERE / "model")
    ready = time.perf_counter() - start

    text = to_text(model(batch)[0])
    best = min(timeit.repeat(lambda: model(batch), number=1, repeat=100))
    print(f"{picture.name} reads: {text}")
    print(f"compiled or found in the cache in {ready:.2f} s; one reading takes {best * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
