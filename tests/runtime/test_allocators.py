import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sampan.base.errors import SampanError
from sampan.base.place import Place
from sampan.runtime.allocators import Allocator, allocator_for


@pytest.fixture
def allocator():
    return Allocator(Place())


@pytest.mark.parametrize("nbytes", [1, 63, 64, 1000, 1 << 22])
def test_memory_is_aligned_and_writable(allocator, nbytes):
    for memory in [allocator.allocate(nbytes) for _ in range(8)]:
        assert (memory.shape, memory.dtype, memory.ctypes.data % 64) == ((nbytes,), "uint8", 0)
        memory[:] = 1


def test_memory_counts_until_its_last_view_is_gone(allocator):
    view = allocator.allocate(400).view("float32").reshape(10, 10)[3:]
    allocator.allocate(100)
    assert allocator.allocate(0).size == 0
    assert (allocator.current_bytes, allocator.peak_bytes) == (400, 500)
    allocator.reset_peak()
    del view
    assert (allocator.current_bytes, allocator.peak_bytes) == (0, 400)


def test_the_count_is_exact_across_threads(allocator):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            total = sum(
                pool.map(lambda size: sum(allocator.allocate(size).size for _ in range(5000)), range(4))
            )
    finally:
        sys.setswitchinterval(interval)
    assert (total, allocator.current_bytes) == (30_000, 0)


@pytest.mark.parametrize("nbytes", [-1, 1 << 62, 1 << 70])
def test_impossible_sizes_are_clear_errors(allocator, nbytes):
    with pytest.raises(SampanError, match=f"cannot allocate {nbytes} bytes"):
        allocator.allocate(nbytes)
    assert allocator.peak_bytes == 0


def test_each_available_place_has_one_allocator():
    assert allocator_for("cpu") is allocator_for(Place())
    for place in ("gpu:0", "gpu_pinned"):
        with pytest.raises(SampanError, match=rf"Place\({place}\) is unavailable"):
            allocator_for(place)
