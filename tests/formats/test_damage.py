"""A damaged file either still loads or raises `SampanError`: nothing else, and without a large allocation."""

import contextlib
import json
import random
import struct
import tracemalloc

import numpy as np
import pytest
from support.legacy_programs import LegacyProgram, tensor_record

from sampan.base.errors import SampanError
from sampan.formats.loading import load
from sampan.formats.locate import locate
from sampan.ir.verifier import verify


@pytest.fixture(params=["json", "legacy"])
def files(request, exported, affine):
    if request.param == "json":
        return [path.read_bytes() for path in locate(exported[0]).paths]
    affine.constant("go", 0, "bool")
    with affine.body("while", {"Condition": "go", "X": "y"}, {"Out": "y"}):
        affine.op("scale", {"X": "y"}, {"Out": "y"}, scale=2.0)
    return [affine.graph_bytes(), affine.weight_bytes()]


def load_or_refuse(graph, weights):
    """Whether it loaded. What loads is well formed."""
    with contextlib.suppress(SampanError):
        program = load(graph, weights)
        return verify(program) is None
    return False


def test_truncation_is_always_noticed(files):
    graph, weights = files
    for length in range(0, len(graph), 7):
        with pytest.raises(SampanError, match=r"empty|truncated"):
            load(graph[:length], weights)
    for length in range(0, len(weights), 5):
        with pytest.raises(SampanError, match="truncated"):
            load(graph, weights[:length])


@pytest.mark.parametrize("which", [0, 1], ids=["graph", "weights"])
def test_random_bytes(files, which):
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        damaged = list(map(bytearray, files))
        for _ in range(rng.randint(1, 2)):
            damaged[which][rng.randrange(len(files[which]))] = rng.choice(
                [*b"\0\xff\x7f-19", rng.randrange(256)]
            )
        outcomes.add(load_or_refuse(*damaged))
    assert outcomes == {True, False}


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(node[key])


def test_json_of_the_wrong_structure(exported):
    graph, weights = (path.read_bytes() for path in locate(exported[0]).paths)
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        document = json.loads(graph)
        node, key = rng.choice(list(places_in(document)))
        node[key] = rng.choice([None, True, -1, 10**30, 1e400, "", "0.t_f32", [], [[]], {}, {"#": "p"}])
        if rng.random() < 0.2:
            del node[key]
        outcomes.add(load_or_refuse(json.dumps(document).encode(), weights))
    assert outcomes == {True, False}


def test_a_huge_size_allocates_nothing():
    program = LegacyProgram()
    program.declare("w", [-1]).persistable = True
    program.output("w")
    descriptor = b"\x08\x05\x10\x80\x80\x80\x80\x04"  # 2^30 floats.
    records = [
        struct.pack("<IQIi", 0, 0, 0, len(descriptor)) + descriptor,
        struct.pack("<IQIi", 0, 0, 0, 2**31 - 1),
        struct.pack("<IQQ", 0, 2**60, 2**60),
    ]
    tracemalloc.start()
    for record in records:
        with pytest.raises(SampanError, match="ends early"):
            load(program.graph_bytes(), record)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def test_weights_of_another_graph(affine):
    graph, (matrix, bias) = affine.graph_bytes(), affine.weights.values()
    for arrays, message in [
        ([matrix, bias], r"'w_10/bias'.* expects float32 \[4\] but the file holds float32 \[3, 4\]"),
        ([bias, matrix.astype(np.float64)], r"'w_2'.* but the file holds float64 \[3, 4\]"),
        ([bias, matrix, bias], "40 bytes are left"),
    ]:
        with pytest.raises(SampanError, match=message):
            load(graph, b"".join(map(tensor_record, arrays)))


def test_files_that_are_something_else(affine):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    for graph, weights, message in [
        (pointer, b"", "git lfs pull"),
        (affine.graph_bytes(), pointer, "git lfs pull"),
        (b'{"model_type": "ernie"}', b"", "JSON, but not a Paddle graph"),
        (b"<!DOCTYPE html>", b"", "not a Paddle graph"),
        (b"[" * 100_000, b"", "not a Paddle graph"),
        (affine.weight_bytes(), affine.graph_bytes(), "not a Paddle graph"),
        (affine.graph_bytes(), affine.graph_bytes(), "not a Paddle weight file"),
    ]:
        with pytest.raises(SampanError, match=message):
            load(graph, weights)


def test_a_block_cannot_contain_itself(affine):
    affine.constant("go", 0, "bool")
    with affine.body("while", {"Condition": "go"}, {}):
        affine.block.ops.append(affine.desc.blocks[0].ops[-1])
    with pytest.raises(SampanError, match="sub_block"):
        load(affine.graph_bytes(), affine.weight_bytes())
