"""The back ends run the encoder: in int8 on ONNX Runtime, or on torch."""
