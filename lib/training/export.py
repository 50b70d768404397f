"""Writes a trained `UNet` as one ONNX file, with float16 weights and float32 arithmetic."""

from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from condenoise._utils.atomic import write_atomically
from training.network import UNet, apply_head, apply_tail, apply_trunk

OPSET_VERSION = 17
IR_VERSION = 9


class GraphBuilder:
    """The `Operators` of `training.network`, on the names of ONNX values of shape (1, channels, height, width)."""

    def __init__(self, network: UNet) -> None:
        self.network = network
        self.nodes: list[onnx.NodeProto] = []
        self._counter = count()

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Append a node of the ONNX `operator`, and return the name of its output."""
        output = f"{operator}_{next(self._counter)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_constant(self, array: np.ndarray, name: str = "") -> str:
        """Append `array` as a constant tensor called `name`, and return the name of the output."""
        return self.add_node("Constant", value=numpy_helper.from_array(array, name))

    def convolve(self, x: str, kernel_name: str, stride: int = 1, scale: float = 1) -> str:
        kernel = scale * self.network.kernels[kernel_name].numpy().transpose(3, 2, 0, 1)
        weights = self.add_node("Cast", self.add_constant(kernel.astype(np.float16), kernel_name), to=TensorProto.FLOAT)
        return self.add_node("Conv", x, weights, pads=[(kernel.shape[-1] - 1) // 2] * 4, strides=[stride] * 2)

    def add(self, x: str, y: str) -> str:
        return self.add_node("Add", x, y)

    def relu(self, x: str) -> str:
        return self.add_node("Relu", x)

    def space_to_depth(self, x: str) -> str:
        return self.add_node("SpaceToDepth", x, blocksize=2)

    def depth_to_space(self, x: str) -> str:
        return self.add_node("DepthToSpace", x, blocksize=2)

    def select_mode(self, apply_part: Any, x: str, modes: list[str], channel_count: int | None) -> str:
        """`apply_part` for that one of `modes` whose input channel count the graph's input has."""
        mode, *other_modes = modes
        if not other_modes:
            return apply_part(self, x, mode)
        outer_nodes = self.nodes
        branches = {}
        for branch, branch_modes in (("then_branch", [mode]), ("else_branch", other_modes)):
            self.nodes = []
            output = _describe_value(self.select_mode(apply_part, x, branch_modes, channel_count), channel_count)
            branches[branch] = helper.make_graph(self.nodes, branch, [], [output])
        self.nodes = outer_nodes
        expected_count = self.add_constant(np.array([self.network.architecture.modes[mode][0]], np.int64))
        is_selected = self.add_node("Equal", self.add_node("Shape", "features", start=1, end=2), expected_count)
        return self.add_node("If", is_selected, **branches)


def export_network(network: UNet, path: Path) -> None:
    """The graph has one input, "features", whose channel count selects the mode."""
    builder = GraphBuilder(network)
    architecture = network.architecture
    x = builder.select_mode(apply_head, "features", list(architecture.modes), architecture.widths[0])
    x = apply_trunk(builder, x, architecture)
    x = builder.select_mode(partial(apply_tail, scale=architecture.output_scale), x, list(architecture.modes), None)
    graph = helper.make_graph(builder.nodes, path.stem, [_describe_value("features")], [_describe_value(x)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET_VERSION)], ir_version=IR_VERSION)
    onnx.checker.check_model(model)
    with write_atomically(path) as partial_path:
        partial_path.write_bytes(model.SerializeToString())


def import_weights(network: UNet, path: Path) -> None:
    """Assign the kernels in a file of `export_network` to `network`, which has the same architecture."""
    graph = onnx.load(path).graph
    branches = [attribute.g for node in graph.node if node.op_type == "If" for attribute in node.attribute]
    constants = [node.attribute[0].t for part in (graph, *branches) for node in part.node if node.op_type == "Constant"]
    kernels = {tensor.name: numpy_helper.to_array(tensor) for tensor in constants if tensor.name}
    shapes = {name: kernel.transpose(2, 3, 1, 0).shape for name, kernel in kernels.items()}
    if shapes != {name: tuple(kernel.shape) for name, kernel in network.kernels.items()}:
        raise ValueError(f"the kernels in {path} are not those of {network.architecture}")
    for name, kernel in kernels.items():
        scale = network.architecture.output_scale if name.startswith("tail") else 1
        network.kernels[name].assign(kernel.transpose(2, 3, 1, 0).astype(np.float32) / scale)


def _describe_value(name: str, channel_count: int | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, channel_count, None, None])
