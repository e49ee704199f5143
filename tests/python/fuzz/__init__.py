"""Random ONNX graphs, and what two other implementations make of them. docs/reliability.md has the method."""
