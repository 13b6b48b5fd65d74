"""The subprocess that opens a file. It imports torch only to check an ONNX graph, so it starts at once."""
