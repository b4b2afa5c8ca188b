"""The arguments of every command. A command's module is imported only when it runs."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from sampan.base.errors import SampanError

_INPUT_HELP = (
    "[NAME=]SOURCE: a .npy or .npz file, a picture, a shape such as 1x3x48x320 for random values, or values "
    "such as [[0.8,0.6]]. Inputs without a name go to the feeds in order; a feed left out is random"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def natural(text: str) -> int:
    if (number := int(text)) < 0:
        raise ValueError(text)
    return number


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def size(text: str) -> tuple[int, int]:
    height, width = map(positive, text.split("x"))
    return height, width


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="a model's folder, graph file or path prefix")


def _add_model_and_inputs(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("inputs", nargs="*", default=[], metavar="INPUT", help=_INPUT_HELP)
    command.add_argument("--threads", type=positive, help="default: every core that this process may use")
    command.add_argument("--seed", type=natural, default=0, help="for random inputs (default: 0)")
    add = command.add_argument_group("pictures", "A pixel becomes (value / 255 - mean) / std.").add_argument
    add("--mean", type=numbers, default=[0.5], help="one number, or one for each channel (default: 0.5)")
    add("--std", type=numbers, default=[0.5], help="likewise (default: 0.5)")
    add("--bgr", action="store_true", help="blue first, as PaddleOCR's models expect")
    add("--size", type=size, metavar="HxW", help="default: the sizes that the feed fixes, else the picture's")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sampan", description="Compile PaddlePaddle models to machine code and run them.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.set_defaults(command=name, parser=added)
        return added

    run = command("run", "run a model and summarise its outputs")
    _add_model_and_inputs(run)
    run.add_argument("--fetch", action="append", metavar="NAME", help="output this value instead; repeatable")
    run.add_argument("-o", "--output", metavar="FILE", help="save the outputs, by name, as .npz")

    inspect = command("inspect", "show a model's feeds, fetches, ops and parameters")
    _add_model(inspect)
    inspect.add_argument("--ir", action="store_true", help="print the whole program instead")

    explain = command("explain", "show the kernels that a model compiles to, and the ops in each")
    _add_model_and_inputs(explain)
    explain.add_argument(
        "--variable", action="append", metavar="NAME", help="say what became of this one instead; repeatable"
    )

    check = command("check", "compare compiled results with NumPy and Paddle, and find the op that differs")
    _add_model_and_inputs(check)
    check.add_argument("--against", choices=["numpy", "paddle"], help="default: both, if Paddle is installed")
    check.add_argument(
        "--tolerance", type=float, default=1e-3, help="relative to a tensor's largest value (default: 0.001)"
    )

    bench = command("bench", "time a model, and each of its kernels")
    _add_model_and_inputs(bench)
    bench.add_argument("--repeat", type=positive, default=10, help="calls to time (default: 10)")
    bench.add_argument("--top", type=positive, metavar="N", help="only the N slowest kernels, slowest first")

    ops = command("ops", "list the supported ops, or describe one")
    ops.add_argument("name", nargs="?", metavar="NAME")
    ops.add_argument("--json", action="store_true", help="print a JSON array in Paddle's format")

    cache = command("cache", "list or clear the cache of compiled models")
    cache.add_argument("action", nargs="?", choices=["list", "clear"], default="list")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # Inputs may follow options, which argparse allows only in a parser without subcommands.
    options = _parser().parse_known_args(argv)[0].parser.parse_intermixed_args(argv[1:])
    try:
        status: int = importlib.import_module(f"sampan.cli.{options.command}").main(options)
        sys.stdout.flush()
    except SampanError as error:
        print(f"sampan {options.command}: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python flushes again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return status
