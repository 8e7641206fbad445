"""Models as ONNX graphs. These modules need the `onnx` extra."""
