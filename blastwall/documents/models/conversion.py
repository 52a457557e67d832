"""A BERT or DeBERTa-v3 model's safetensors file as a quantized ONNX graph.

The usual exporter needs PyTorch, which is larger than all of Blastwall's other packages together.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_RUNTIME = "com.microsoft"  # The domain of onnxruntime's own operators.
_BLOCK = 128


def convert(config: dict[str, Any], weights: Path, target: Path) -> None:
    """The graph gives a classifier's logits, or each token's vector if the model has no classifier."""
    kinds = {"bert": _Bert, "deberta-v2": _Deberta}
    kind = kinds.get(config.get("model_type", ""))
    if kind is None or any(config.get(key, value) != value for key, value in kind.assumed.items()):
        raise ValueError("it has no ONNX file, and only BERT and DeBERTa-v3 models are converted")
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [None, None]) for name in kind.inputs]
    versions = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
    # It is filled in place, as each of these helpers would copy all the weights.
    model = helper.make_model(
        helper.make_graph([], "encoder", inputs, []), opset_imports=versions, ir_version=9
    )
    with safe_open(weights, "numpy") as file:
        output = kind(config, file, model.graph).output()
    model.graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
    target.write_bytes(model.SerializeToString())


class _Bert:
    """It takes one text at a time, so there is no padding to mask."""

    inputs: tuple[str, ...] = ("input_ids", "token_type_ids")
    assumed: dict[str, Any] = {"hidden_act": "gelu", "position_embedding_type": "absolute"}  # noqa: RUF012
    pooling = "Tanh"

    def __init__(self, config: dict[str, Any], file: Any, graph: onnx.GraphProto) -> None:
        self.config, self.heads = config, config["num_attention_heads"]
        self.nodes, self.constants = graph.node, graph.initializer
        self._file = file
        self._names = {key.removeprefix("bert.").removeprefix("deberta."): key for key in file.keys()}  # noqa: SIM118
        self.length = self.op("Shape", "input_ids", start=1)

    def output(self) -> str:
        x = self.embeddings()
        for number in range(self.config["num_hidden_layers"]):
            name = f"encoder.layer.{number}"
            mixed = self.linear(self.attention(x, f"{name}.attention.self"), f"{name}.attention.output.dense")
            x = self.norm(self.op("Add", x, mixed), f"{name}.attention.output")
            inner = self.op("Gelu", self.linear(x, f"{name}.intermediate.dense"))
            x = self.norm(self.op("Add", x, self.linear(inner, f"{name}.output.dense")), f"{name}.output")
        if "classifier.weight" not in self._names:
            return x
        pooled = self.op(self.pooling, self.linear(self.op("Gather", x, 0, axis=1), "pooler.dense"))
        return self.op(
            "Gemm", pooled, self.weight("classifier.weight"), self.weight("classifier.bias"), transB=1
        )

    def embeddings(self) -> str:
        places = self.op("Slice", self.weight("embeddings.position_embeddings.weight"), [0], self.length)
        words = self.op(
            "Add", self.looked_up("word", "input_ids"), self.looked_up("token_type", "token_type_ids")
        )
        return self.norm(self.op("Add", words, places), "embeddings")

    def attention(self, x: str, name: str) -> str:
        parts = [self.linear(x, f"{name}.{part}") for part in ("query", "key", "value")]
        return self.op("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=self.heads)

    def looked_up(self, table: str, ids: str) -> str:
        rows = self.weight(f"embeddings.{table}_embeddings.weight", np.float16)
        return self.op("Cast", self.op("Gather", rows, ids), to=TensorProto.FLOAT)

    def linear(self, x: str, name: str) -> str:
        weight, bias = self.weight(f"{name}.weight").T, self.weight(f"{name}.bias")
        scales = (
            np.abs(weight).max(axis=0) / 63 + 1e-12
        )  # Seven bits, as eight overflow on CPUs without VNNI.
        packed = np.rint(weight / scales).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, packed, scales, "", bias, domain=_RUNTIME)

    def norm(self, x: str, name: str) -> str:
        scale, bias = (self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, scale, bias, epsilon=self.config["layer_norm_eps"])

    def weight(self, name: str, kind: Any = np.float32) -> NDArray[Any]:
        return np.asarray(self._file.get_tensor(self._names[name]), kind)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node, and gives its output's name. An input is such a name, or a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)


class _Deberta(_Bert):
    """It knows no absolute places. Attention also weighs each token against its distance from the other."""

    inputs = ("input_ids",)
    assumed = {  # noqa: RUF012
        "hidden_act": "gelu",
        "conv_kernel_size": 0,
        "position_biased_input": False,
        "share_att_key": True,
        "type_vocab_size": 0,
    }
    pooling = "Gelu"

    def embeddings(self) -> str:
        square = self.op("Concat", self.length, self.length, axis=0)
        shape = self.op("Concat", [1, self.heads], square, axis=0)
        self._buckets = self.op("Expand", self.op("Slice", self._distance_buckets(), [0, 0], square), shape)
        self._buckets_back = self.op("Transpose", self._buckets, perm=[0, 1, 3, 2])
        self._distances = self.norm(
            self.op("Identity", self.weight("encoder.rel_embeddings.weight")[None]), "encoder"
        )
        return self.norm(self.looked_up("word", "input_ids"), "embeddings")

    def attention(self, x: str, name: str) -> str:
        def by_head(y: str, order: list[int]) -> str:
            return self.op("Transpose", self.op("Reshape", y, [0, 0, self.heads, -1]), perm=order)

        def against_distance(tokens: str, part: str, buckets: str) -> str:
            # It does not depend on the text, so onnxruntime works it out once.
            weight, bias = (self.weight(f"{name}.{part}_proj.{each}") * scale for each in ("weight", "bias"))
            distances = self.op("Add", self.op("MatMul", self._distances, weight.T), bias)
            scores = self.op("MatMul", by_head(tokens, [0, 2, 1, 3]), by_head(distances, [0, 2, 3, 1]))
            return self.op("GatherElements", scores, buckets, axis=3)

        scale = (3 * self.config["hidden_size"] / self.heads) ** -0.5
        query, key, value = (self.linear(x, f"{name}.{part}_proj") for part in ("query", "key", "value"))
        back = self.op("Transpose", against_distance(key, "query", self._buckets_back), perm=[0, 1, 3, 2])
        bias = self.op("Add", against_distance(query, "key", self._buckets), back)
        options = {"domain": _RUNTIME, "num_heads": self.heads, "scale": scale}
        return self.op("MultiHeadAttention", query, key, value, "", "", bias, **options)

    def linear(self, x: str, name: str) -> str:
        """With a scale for each block of inputs. Under a single one, its few large values drown the rest."""
        weight = self.weight(f"{name}.weight")
        outputs, width = weight.shape
        blocks = np.pad(weight, [(0, 0), (0, -width % _BLOCK)]).reshape(outputs, -1, _BLOCK)
        scales = np.abs(blocks).max(axis=2, keepdims=True) / 127 + 1e-12
        packed = (np.rint(blocks / scales) + 128).astype(np.uint8)
        shape = {"K": width, "N": outputs, "bits": 8, "block_size": _BLOCK}
        # Accuracy level 4 multiplies in 8 bits too.
        product = self.op(
            "MatMulNBits", x, packed, scales[..., 0], domain=_RUNTIME, accuracy_level=4, **shape
        )
        return self.op("Add", product, self.weight(f"{name}.bias"))

    def _distance_buckets(self) -> NDArray[np.int64]:
        """For each pair of places, its row in the table of distances. Far ones share rows."""
        span, longest = self.config["position_buckets"], self.config["max_position_embeddings"]
        near, places = span // 2, np.arange(longest)
        apart = places[:, None] - places
        growth = np.log(np.maximum(abs(apart), near) / near) / np.log((longest - 1) / near)
        far = np.sign(apart) * (near + np.ceil(growth * (near - 1)))
        rows = np.where(abs(apart) <= near, apart, far) + span
        return np.asarray(rows.clip(0, 2 * span - 1), np.int64)
