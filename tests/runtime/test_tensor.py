import gc
import pickle

import ml_dtypes
import numpy as np
import pytest

from sampan.base.errors import SampanError
from sampan.base.place import Place
from sampan.runtime.allocators import allocator_for
from sampan.runtime.tensor import Tensor, copy


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_tensor_copies_its_data_to_its_place(dtype, shape):
    array = np.ones(shape, dtype)
    for tensor in (Tensor(array), pickle.loads(pickle.dumps(Tensor(array)))):
        assert (tensor.place, tensor.shape, tensor.dtype, tensor.nbytes) == (
            Place(),
            shape,
            dtype,
            array.nbytes,
        )
        assert tensor.numpy().tobytes() == array.tobytes()
        assert not np.shares_memory(tensor.numpy(), array)


def test_memory_lasts_as_long_as_anything_shares_it():
    gc.collect()
    allocator = allocator_for("cpu")
    before = allocator.current_bytes
    array = np.from_dlpack(Tensor([1.0, 2.0]))
    assert allocator.current_bytes == before + 16
    assert array.tolist() == [1, 2]
    del array
    assert allocator.current_bytes == before


def test_numpy_shares_memory_both_ways():
    array = np.zeros((4, 6), "float32")
    tensor = Tensor.from_dlpack(array[1:, ::2].T)
    for position, shared in enumerate([np.from_dlpack(tensor), np.asarray(tensor), tensor.numpy()]):
        shared[position, 0] = position + 1
    assert array[1].tolist() == [1, 0, 2, 0, 3, 0]
    assert not np.shares_memory(np.array(tensor), array)


def test_torch_shares_memory_both_ways():
    torch = pytest.importorskip("torch")
    theirs = torch.zeros(2, 3).T
    ours = Tensor.from_dlpack(theirs)
    copy(ours, Tensor(np.arange(6, dtype="float32").reshape(3, 2)))
    assert theirs.tolist() == [[0, 1], [2, 3], [4, 5]]
    back = torch.from_dlpack(ours)
    assert (back.data_ptr(), back.stride()) == (theirs.data_ptr(), theirs.stride())
    for refused in (torch.zeros(1, requires_grad=True), torch.zeros(1, dtype=torch.bfloat16)):
        with pytest.raises(SampanError, match="cannot share the memory"):
            Tensor.from_dlpack(refused)


def test_copy_handles_overlap():
    array = np.arange(5)
    copy(Tensor.from_dlpack(array[1:]), Tensor.from_dlpack(array[:-1]))
    assert array.tolist() == [0, 0, 1, 2, 3]


def test_a_tensor_moves_only_when_it_must():
    tensor = Tensor([1, 2])
    assert tensor.to("cpu") is tensor
    assert not np.shares_memory(tensor.to("cpu", copy=True), tensor)


class OnDevice:
    def __init__(self, device_type):
        self.__dlpack_device__ = lambda: (device_type, 1)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: Tensor([1], "gpu:0"), r"Place\(gpu:0\) is unavailable"),
        (lambda: Tensor([1]).to("gpu_pinned"), r"Place\(gpu_pinned\) is unavailable"),
        (lambda: Tensor.from_dlpack(OnDevice(2)), r"Place\(gpu:1\) is unavailable"),
        (lambda: Tensor.from_dlpack(OnDevice(8)), "DLPack device type 8"),
        (lambda: Tensor.from_dlpack([1]), "does not support DLPack"),
        (lambda: Tensor.from_dlpack(np.array(["a"])), "cannot share the memory"),
        (lambda: Tensor(["a"]), "holds numbers"),
        (lambda: Tensor(None), "holds numbers"),
        (lambda: Tensor([[1], [2, 3]]), "cannot make a tensor"),
        (lambda: Tensor.empty([-1, -1]), "must not be negative"),
        (lambda: Tensor.empty([1], "colour"), "cannot make a tensor"),
        (lambda: copy(Tensor([1, 2]), Tensor([1])), r"cannot copy int64\[1\] into int64\[2\]"),
        (lambda: copy(Tensor([1]), np.array([1])), "takes two tensors"),
        (lambda: copy(Tensor.from_dlpack(np.frombuffer(bytes(8), "int64")), Tensor([1])), "read-only"),
    ],
)
def test_misuse_is_a_clear_error(action, cause):
    with pytest.raises(SampanError, match=cause):
        action()
