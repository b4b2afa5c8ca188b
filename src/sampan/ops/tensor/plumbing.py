"""Ops that copy, choose, check or show tensors without computing anything."""

import sys

import numpy as np

from sampan import prims
from sampan.base.dtypes import Array
from sampan.ir import Value
from sampan.ops.common import documented, require_true
from sampan.ops.control_flow import State, branch
from sampan.ops.registry import op
from sampan.ops.tensor_array import TensorArray

_SOURCE, _COPY = "The tensor, or tensor array, to copy.", "out: The same elements."


@op
@documented("Copies a tensor.", _COPY, x=_SOURCE)
def assign(x: Value | TensorArray) -> Value | TensorArray:
    return x


@op
@documented("Overwrites one variable with another.", _COPY, x=_SOURCE, output="The variable to overwrite.")
def assign_out_(x: Value | TensorArray, output: Value | TensorArray) -> Value | TensorArray:
    return x


@op
@documented("Gives a tensor another name, as `detach` does.", _COPY, x="The tensor.")
def share_data(x: Value) -> Value:
    return x


def _define_transfer(name: str, route: str) -> None:
    @op(name=name)
    @documented(
        f"Copies a tensor {route}. Sampan places tensors itself, so this changes nothing.",
        _COPY,
        x="The tensor to copy.",
        dst_place_type="The number of the kind of place to copy to.",
    )
    def transfer(x: Value, *, dst_place_type: int = 0) -> Value:
        return x


_define_transfer("memcpy", "to another place")
_define_transfer("memcpy_d2h", "from a device to the host")
_define_transfer("memcpy_h2d", "from the host to a device")


@op
def select_input(mask: Value, false_input: Value | TensorArray, true_input: Value | TensorArray) -> State:
    """Chooses between two variables, which may differ in shape. Converted models have it after each branch.

    Args:
        mask: Which to choose, a tensor of one element.
        false_input: What is chosen if it is 0.
        true_input: What is chosen otherwise.

    Returns:
        out: The chosen variable.
    """
    return branch(mask, lambda: [true_input], lambda: [false_input])[0]


@op(name="assert", has_effect=True)
def check(cond: Value, data: list[Value] | None, *, summarize: int = -1) -> None:
    """Stops the run with an error unless a condition holds.

    Args:
        cond: The condition, a tensor of one element.
        data: Tensors that Paddle would print on failure.
        summarize: How many of their elements it would print.
    """
    require_true(cond, "an assertion in the model failed")


def show(x: Array, *, message: str, summarize: int) -> Array:
    shown = x.ravel()[: summarize if summarize >= 0 else None]
    print(f"{message} {x.dtype}{list(x.shape)} {np.array2string(shown, threshold=sys.maxsize)}".lstrip())
    return x


@op(name="print", has_effect=True)
def print_tensor(
    in_: Value,
    *,
    first_n: int = -1,
    message: str = "",
    summarize: int = -1,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "BOTH",
    is_forward: bool = True,
) -> Value:
    """Prints a tensor's type, shape and first elements to standard output, on one line.

    Args:
        in: The tensor to print.
        first_n: How many runs Paddle prints on. Sampan prints on all of them.
        message: What to print before the tensor.
        summarize: How many elements to print, or -1 for all.
        print_tensor_name: Ignored: the name is never printed.
        print_tensor_type: Ignored: the type is always printed.
        print_tensor_shape: Ignored: the shape is always printed.
        print_tensor_layout: Ignored: the layout is never printed.
        print_tensor_lod: Ignored: tensors have no LoD.
        print_phase: FORWARD or BOTH to print in inference, and BACKWARD not to.
        is_forward: Whether the op is part of the forward pass.

    Returns:
        out: The same elements.
    """
    if print_phase.upper() == ("BACKWARD" if is_forward else "FORWARD"):
        return in_
    return prims.host(show, [in_], in_.tensor_type, message=message, summarize=summarize)
