"""Moves a graph's last nodes into the body of an If or a Loop, which changes no result."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# An input, so that neither can be folded away.
TRIPS = "trips"


def body_of(nodes: list[onnx.NodeProto], results: list[str]) -> onnx.GraphProto:
    renamed = {name: f"inner_{name}" for node in nodes for name in node.output}
    body = helper.make_graph(
        nodes, "body", [], [helper.make_empty_tensor_value_info(renamed[y]) for y in results]
    )
    for node in body.node:
        for names in node.input, node.output:
            names[:] = [renamed.get(name, name) for name in names]
    return body


def nested(op_type: str, nodes: list[onnx.NodeProto], outputs: list[str]) -> list[onnx.NodeProto]:
    """Nodes that compute the same outputs, if TRIPS is 2."""
    results = [name for node in nodes for name in node.output if name in outputs]
    body = body_of(nodes, results)
    if op_type == "If":
        return [
            helper.make_node("Cast", [TRIPS], ["condition"], to=TensorProto.BOOL),
            helper.make_node("If", ["condition"], results, then_branch=body, else_branch=body),
        ]
    body.input.append(helper.make_tensor_value_info("iteration", TensorProto.INT64, []))
    body.input.append(helper.make_tensor_value_info("goes_on", TensorProto.BOOL, []))
    body.output.insert(0, body.input[1])
    return [
        helper.make_node("Loop", [TRIPS, ""], [f"all_{name}" for name in results], body=body),
        helper.make_node("Constant", [], ["second"], value=numpy_helper.from_array(np.array(1))),
        *(helper.make_node("Gather", [f"all_{name}", "second"], [name]) for name in results),
    ]
