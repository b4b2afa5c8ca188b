"""The real models give Paddle's answers, at several sizes from one compilation."""

import pytest
from support import shared_models
from support.oracle import Oracle

import sampan

QUICK = {"PP-LCNet_x0_25_textline_ori", "PP-OCRv2_cls", "en_number_mobile_v2.0_rec", "LAC_paddlenlp"}


def shapes(*sizes, feed="x"):
    return [{feed: list(size)} for size in sizes]


def batches(height, width, *counts, feed="x"):
    return shapes(*((count, 3, height, width) for count in counts), feed=feed)


def detections(side, *counts, with_shape=False):
    feeds = batches(side, side, *counts, feed="image")
    for feed, count in zip(feeds, counts):
        feed["scale_factor"] = {"values": [[0.8 + 0.3 * image, 0.6] for image in range(count)]}
        feed |= {"im_shape": {"values": [[side, side]] * count}} if with_shape else {}
    return feeds


def sentences(*lengths):
    ids = {"ids": 5000, "shape": [len(lengths), max(lengths)]}
    return {"token_ids": ids, "length": {"values": lengths, "dtype": "int64"}}


# A detector adds up maps of four strides, which fit when the sides are multiples of 32, or just under.
PAGES = shapes((1, 3, 96, 224), (2, 3, 160, 128), (1, 3, 127, 351))
LINES = shapes((1, 3, 48, 41), (3, 3, 48, 163), (1, 3, 48, 1001))
TABLES = shapes((1, 3, 200, 301), (2, 3, 256, 256))

#: What each model is run at besides its usual input.
OTHER_SIZES = {
    "PP-OCRv5_mobile_det": PAGES,
    "PP-OCRv5_mobile_rec": LINES,
    "PP-OCRv6_tiny_det": PAGES,
    "PP-LCNet_x0_25_textline_ori": batches(80, 160, 1, 3),
    "PP-OCRv6_tiny_rec": LINES,
    "PP-LCNet_x1_0_doc_ori": batches(224, 224, 2, 5),
    "PP-OCRv5_server_det": PAGES,
    "PP-OCRv5_server_rec": LINES,
    "UVDoc": shapes((1, 3, 301, 213), (2, 3, 128, 255), feed="image"),
    "PP-DocLayout-M": detections(640, 2, 3),
    "PP-DocLayout-L": detections(640, 2, 3, with_shape=True),
    "SLANet": TABLES,
    "resnet50": batches(224, 224, 2, 3),
    "mobilenet_v3_large": batches(224, 224, 2, 5),
    "encoder": shapes((1, 1, 384), (3, 37, 384), (2, 200, 384)),
    "PP-OCRv4_det": PAGES,
    "PP-OCRv4_rec": LINES,
    "PP-OCRv2_cls": shapes((1, 3, 48, 191), (3, 3, 48, 77)),
    "SLANet_plus": TABLES,
    "PicoDet_coco": batches(416, 416, 2, 3, feed="image"),  # Its images share one scale factor.
    "ch_PP-OCRv3_det_slim": PAGES,
    "en_number_mobile_v2.0_rec": shapes((1, 3, 32, 41), (3, 3, 32, 163), (1, 3, 32, 1001)),
    "LAC_paddlenlp": [sentences(1), sentences(17), sentences(5, 64, 33, 2, 64)],
    "mobilenet_v1_fluid": batches(224, 224, 2, 3, feed="image"),
}


@pytest.mark.parametrize("name", shared_models.model_params(QUICK))
def test_a_model_matches_paddle_at_every_size(name, subtests):
    folder = shared_models.model_folder(name)
    model, oracle = sampan.compile(folder), Oracle(folder)
    assert (model.feed_names, model.fetch_names) == (oracle.feed_names, oracle.fetch_names)
    assert [kernel.name for kernel in model.kernels if kernel.on_host] == []
    for seed, sizes in enumerate([{}, *OTHER_SIZES[name]]):
        with subtests.test(**sizes):
            feed = shared_models.sample_inputs(name, seed, **sizes)
            shared_models.assert_matches(name, model.run(feed), oracle.run(feed))
