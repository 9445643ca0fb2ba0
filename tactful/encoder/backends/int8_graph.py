"""Build a BERT encoder as an int8 graph for ONNX Runtime.

The graph takes the tokens of many windows end to end. Only attention sees padding: one gather lays
the tokens out by window and attention head, and another takes them back. `onnx_int8.inputs` makes
the indices.

The scales are static. ONNX Runtime's own dynamic quantisation takes one scale per batch, which
makes a comment's features depend on its neighbours. Outlier channels are first moved into the
weights (SmoothQuant, Xiao et al. 2023).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tactful.bandit.policy import Array
from tactful.encoder import packed

SMOOTHING = {7: 0.75, 8: 0.85}  # by bits: the share of a channel's range that the weights take
RANGE_FLOOR = 0.9  # a quantile: a channel that was quiet in calibration still gets room

_FUSED = "com.microsoft"


@dataclass(frozen=True)
class _Linear:
    W: Array
    bias: Array
    seen: Array  # its inputs in calibration


class _Graph:
    def __init__(
        self, config: Any, weights: Mapping[str, Array], inputs: Mapping[str, Array], bits: int
    ) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._config, self._weights, self._inputs, self._bits = config, weights, inputs, bits

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is a value's name, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _layer(self, *modules: str) -> _Linear:
        """Return one linear layer whose output is the modules' outputs side by side."""
        W = np.concatenate([self._weights[f"{module}.weight"] for module in modules]).T
        bias = np.concatenate([self._weights[f"{module}.bias"] for module in modules])
        return _Linear(W, bias, self._inputs[modules[0]])

    def _smoothed(self, layer: _Linear) -> tuple[Array, _Linear]:
        """Return a scale for the input, and the layer that gives the same output after it."""
        share = SMOOTHING[self._bits]
        peak = np.abs(layer.seen).max(0)
        peak = np.maximum(peak, np.quantile(peak, RANGE_FLOOR) + 1e-8)
        scale = ((np.abs(layer.W).max(1) + 1e-8) ** (1 - share) / peak**share).astype("f")
        return scale, _Linear(layer.W / scale[:, None], layer.bias, layer.seen * scale)

    def _product(self, x: str, layer: _Linear) -> str:
        W, seen = layer.W, layer.seen
        low, high = min(seen.min(), 0) * 1.1, max(seen.max(), 1e-8)
        x_scale = np.float32((high - low) / 255)
        x_zero = np.uint8(round(-low / x_scale))
        w_scale = np.abs(W).max(0) / (2 ** (self._bits - 1) - 1) + 1e-12
        rounded = np.round(W / w_scale).astype(np.int8)
        bias = layer.bias + seen.mean(0) @ (W - rounded * w_scale)  # the mean error of rounding
        x = self.op("QuantizeLinear", x, x_scale, x_zero)
        inputs = [x, rounded, x_scale, w_scale, x_zero, "", bias]
        return self.op("MatMulIntegerToFloat", *inputs, domain=_FUSED)

    def _linear(self, x: str, layer: _Linear) -> str:
        scale, layer = self._smoothed(layer)
        return self._product(self.op("Mul", x, scale), layer)

    def _add_norm(self, x: str, y: str, module: str) -> str:
        """Add and normalise as two operators, in a quarter of SkipLayerNormalization's time."""
        norm = [self._weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias")]
        eps = self._config.layer_norm_eps
        return self.op("LayerNormalization", self.op("Add", x, y), *norm, epsilon=eps)

    def embeddings(self) -> str:
        positions = self._weights["embeddings.position_embeddings.weight"]
        types = self._weights["embeddings.token_type_embeddings.weight"]
        places = self.op("Gather", positions + types[0], "positions")
        return self._add_norm("words", places, "embeddings")

    def _attention(self, x: str, module: str) -> str:
        heads, d_k = packed.attention_shape(vars(self._config))
        width = heads * d_k
        qkv = self._layer(*(f"{module}.self.{part}" for part in ("query", "key", "value")))
        # The queries carry the softmax's scale, and the values that of the next layer's input.
        of_values, output = self._smoothed(self._layer(f"{module}.output.dense"))
        scale = np.concatenate([np.repeat([d_k**-0.5, 1], width).astype("f"), of_values])
        qkv = _Linear(qkv.W * scale, qkv.bias * scale, qkv.seen)
        rows = self.op("Reshape", self._linear(x, qkv), [-1, d_k])
        q, k, v = (self.op("Gather", rows, part) for part in ("queries", "keys", "values"))
        scores = self.op("Add", self.op("FusedMatMul", q, k, transB=1, domain=_FUSED), "padding")
        rows = self.op("Reshape", self.op("MatMul", self.op("Softmax", scores), v), [-1, d_k])
        y = self.op("Reshape", self.op("Gather", rows, "back"), [-1, width])
        return self._add_norm(self._product(y, output), x, f"{module}.output")

    def block(self, x: str, module: str) -> str:
        x = self._attention(x, f"{module}.attention")
        y = self._linear(x, self._layer(f"{module}.intermediate.dense"))
        y = self.op("FastGelu", y, domain=_FUSED)
        y = self._linear(y, self._layer(f"{module}.output.dense"))
        return self._add_norm(y, x, f"{module}.output")


def bert(
    config: Any, weights: Mapping[str, Array], inputs: Mapping[str, Array], bits: int
) -> bytes:
    """Return the serialised graph. `inputs` holds what each linear layer saw in calibration."""
    graph = _Graph(config, weights, inputs, bits)
    x = graph.embeddings()
    for layer in range(config.num_hidden_layers):
        x = graph.block(x, f"encoder.layer.{layer}")

    value = helper.make_tensor_value_info
    vectors = ["tokens", config.hidden_size]
    heads, _ = packed.attention_shape(vars(config))
    laid_out: list[str | int] = ["windows", heads, "longest"]
    graph_inputs = [
        value("words", TensorProto.FLOAT, vectors),
        value("positions", TensorProto.INT64, ["tokens"]),
        *(value(name, TensorProto.INT64, laid_out) for name in ("queries", "keys", "values")),
        value("padding", TensorProto.FLOAT, ["windows", 1, 1, "longest"]),
        value("back", TensorProto.INT64, ["tokens", heads]),
    ]
    graph_outputs = [value(x, TensorProto.FLOAT, vectors)]
    proto = helper.make_graph(graph.nodes, "encoder", graph_inputs, graph_outputs, graph.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return bytes(helper.make_model(proto, opset_imports=opsets, ir_version=9).SerializeToString())
