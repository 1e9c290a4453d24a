"""ONNX inference."""
