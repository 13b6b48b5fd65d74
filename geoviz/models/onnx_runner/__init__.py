"""Running an ONNX graph with torch, so that it has gradients and runs on any device."""
