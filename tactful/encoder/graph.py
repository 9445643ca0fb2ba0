"""A BERT encoder as an int8 graph of ONNX Runtime's fused operators.

The scales are static. ONNX Runtime's own dynamic quantisation takes one scale per batch, which
makes a comment's features depend on its neighbours (benchmarks/backends.py measures it). Outlier
channels are first moved into the weights (SmoothQuant, Xiao et al. 2023).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

WEIGHT_MAX = 63  # seven bits: with eight, the sums saturate on a CPU without VNNI
SMOOTHING = 0.75  # the share of a channel's range that moves into the weights
RANGE_FLOOR = 0.9  # a quantile: a channel that was quiet in calibration still gets room

_FUSED = "com.microsoft"


def supports(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") == "bert"
        and config.get("hidden_act", "gelu") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


class _Graph:
    def __init__(self, weights: Mapping[str, Array], inputs: Mapping[str, Array], eps: float):
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights, self._inputs, self._eps = weights, inputs, eps

    def op(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[str]:
        """Add a node. An input is a value's name, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{kind}_{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, **attributes))
        return results

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def linear(self, x: str, *layers: str) -> tuple[str, Array]:
        """x times the layers' weights, side by side. The next fused operator adds the bias."""
        W = np.concatenate([self._weights[f"{layer}.weight"] for layer in layers]).T
        bias = np.concatenate([self._weights[f"{layer}.bias"] for layer in layers])
        seen = self._inputs[layers[0]]

        reach = np.abs(seen).max(0)
        reach = np.maximum(reach, np.quantile(reach, RANGE_FLOOR) + 1e-8)
        smooth = (reach**SMOOTHING / (np.abs(W).max(1) + 1e-8) ** (1 - SMOOTHING)).astype("f")
        seen, W = seen / smooth, W * smooth[:, None]

        low, high = min(seen.min(), 0) * 1.1, max(seen.max(), 1e-8)
        x_scale = np.float32((high - low) / 255)
        x_zero = np.uint8(round(-low / x_scale))
        w_scale = np.abs(W).max(0) / WEIGHT_MAX + 1e-12
        rounded = np.round(W / w_scale).astype(np.int8)
        bias = bias + seen.mean(0) @ (W - rounded * w_scale)  # the mean error of rounding

        [x] = self.op("Mul", x, 1 / smooth)
        [x] = self.op("QuantizeLinear", x, x_scale, x_zero)
        [x] = self.op("MatMulIntegerToFloat", x, rounded, x_scale, w_scale, x_zero, domain=_FUSED)
        return x, bias

    def _norm(self, module: str) -> list[Array]:
        return [self._weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias")]

    def embeddings(self, ids: str) -> str:
        words, positions, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        [ids] = self.op("Cast", ids, to=TensorProto.INT32)
        inputs = [ids, "", words, positions + types[0], "", *self._norm("embeddings")]
        return self.op(
            "EmbedLayerNormalization", *inputs, outputs=2, epsilon=self._eps, domain=_FUSED
        )[0]

    def _output(self, x: str, skip: str, module: str) -> str:
        x, bias = self.linear(x, f"{module}.dense")
        inputs = [x, skip, *self._norm(module), bias]
        return self.op("SkipLayerNormalization", *inputs, epsilon=self._eps, domain=_FUSED)[0]

    def block(self, x: str, lengths: str, module: str, heads: int) -> str:
        parts = (f"{module}.attention.self.{part}" for part in ("query", "key", "value"))
        y, bias = self.linear(x, *parts)
        qkv = self.op("Split", y, outputs=3, axis=-1)
        [y] = self.op("MultiHeadAttention", *qkv, bias, lengths, num_heads=heads, domain=_FUSED)
        x = self._output(y, x, f"{module}.attention.output")
        [y] = self.op("BiasGelu", *self.linear(x, f"{module}.intermediate.dense"), domain=_FUSED)
        return self._output(y, x, f"{module}.output")


def bert(config: Any, weights: Mapping[str, Array], inputs: Mapping[str, Array]) -> bytes:
    """The serialised graph. `inputs` holds what each linear layer saw in calibration."""
    graph = _Graph(weights, inputs, config.layer_norm_eps)
    [lengths] = graph.op("ReduceSum", "mask", np.array([1], np.int64), keepdims=0)
    [lengths] = graph.op("Cast", lengths, to=TensorProto.INT32)
    x = graph.embeddings("ids")
    for layer in range(config.num_hidden_layers):
        x = graph.block(x, lengths, f"encoder.layer.{layer}", config.num_attention_heads)

    value = helper.make_tensor_value_info
    proto = helper.make_graph(
        graph.nodes,
        "encoder",
        [value(name, TensorProto.INT64, ["rows", "tokens"]) for name in ("ids", "mask")],
        [value(x, TensorProto.FLOAT, ["rows", "tokens", config.hidden_size])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return bytes(helper.make_model(proto, opset_imports=opsets, ir_version=9).SerializeToString())
