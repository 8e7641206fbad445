"""A pipeline's preprocessing steps as ONNX operators."""
