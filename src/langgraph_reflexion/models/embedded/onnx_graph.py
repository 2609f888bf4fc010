"""Writing a transformer as an ONNX graph. It takes one text at a time, so it needs no padding or mask."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...core.errors import ConfigError
from .safetensors import read_tensors

FUSED = "com.microsoft"


class Graph:
    """Each method adds nodes, and gives the name of their output."""

    def __init__(self, folder: Path, prefix: str, epsilon: float) -> None:
        self._weights = {name.removeprefix(prefix): tensor for name, tensor in read_tensors(folder)}
        self._folder, self._epsilon = folder, epsilon
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def weight(self, name: str) -> Any:
        if name not in self._weights:
            raise ConfigError(f"The checkpoint in {self._folder} lacks the tensor {name!r}.")
        return self._weights[name]

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                self._constants.append(numpy_helper.from_array(np.ascontiguousarray(given), f"w{len(self._constants)}"))
            names.append(given if isinstance(given, str) else self._constants[-1].name)
        self._nodes.append(helper.make_node(kind, names, [f"x{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def dense(self, x: str, name: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.weight(f"{name}.weight").T), self.weight(f"{name}.bias"))

    def normed(self, x: str, skip: str, name: str) -> str:
        scale, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("SkipLayerNormalization", x, skip, scale, bias, epsilon=self._epsilon, domain=FUSED)

    def save(self, target: Path, inputs: Sequence[str], output: str, properties: Mapping[str, str]) -> None:
        graph = helper.make_graph(
            self._nodes,
            "transformer",
            [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [1, "tokens"]) for name in inputs],
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
            self._constants,
        )
        self._weights, self._constants = {}, []
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
        helper.set_model_props(model, dict(properties))
        target.write_bytes(model.SerializeToString())
