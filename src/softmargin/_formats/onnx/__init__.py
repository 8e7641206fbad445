"""Models as ONNX graphs. All modules but `export` need the `onnx` extra."""
