"""Sampan against Paddle Inference, OpenVINO and ONNX Runtime. See `python -m benchmarks --help`."""
