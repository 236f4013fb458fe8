"""Opens a model.onnx and reads its description. docs/model-format.md specifies the format."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from partpaint.errors import PartPaintError, one_line
from partpaint.model import cuda_file

FORMAT_VERSION = 1
DOMAIN = "partpaint"
QUERY_CHUNKS = 16  # PatchTransmit's portable body holds one chunk of its score matrix at a time
INT8_TOLERANCE = 6.0  # one step rounded the other way changes how every later layer rounds
BUNDLED = Path(__file__).parent.parent / "bundled" / "edge.onnx"


@dataclass(frozen=True)
class ModelInfo:
    """All that the SDK knows of a network. Sizes are in pixels."""

    generator: str
    trained_size: int
    size_multiple: int
    fixed_size: bool  # True if it runs at `trained_size` only
    noise_channels: int
    noise_stride: int
    cell_size: int  # the side of one entry of the source map
    tolerance: float  # the mean error in the hole, in levels of 255, that float16 may cause
    licence: str

    def noise_shape(self, height: int, width: int) -> tuple[int, int, int]:
        return self.noise_channels, height // self.noise_stride, width // self.noise_stride

    def to_metadata(self) -> dict[str, str]:
        fields = {"format_version": FORMAT_VERSION, **asdict(self)}
        return {f"{DOMAIN}.{name}": json.dumps(value) for name, value in fields.items()}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], path: Path) -> "ModelInfo":
        try:
            version = int(metadata[f"{DOMAIN}.format_version"])
            if version > FORMAT_VERSION:
                raise PartPaintError(f"{path} has format version {version}, from a newer release: upgrade partpaint")
            return cls(**{name: json.loads(metadata[f"{DOMAIN}.{name}"]) for name in cls.__dataclass_fields__})
        except (KeyError, ValueError) as error:
            raise PartPaintError(f"{path} is not a partpaint model: make one with `partpaint export`") from error


def weights_digest(proto: onnx.ModelProto) -> str:
    digest = hashlib.sha256()
    for tensor in proto.graph.initializer:
        digest.update(tensor.raw_data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Model:
    path: Path
    proto: onnx.ModelProto
    info: ModelInfo

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> "Model":
        path = BUNDLED if path is None else Path(path)
        try:
            proto = onnx.load_model_from_string(
                cuda_file.read_model(path) if cuda_file.is_one(path) else path.read_bytes()
            )
        except OSError as error:
            raise PartPaintError(f"cannot read the model {path}: {one_line(error)}") from error
        except DecodeError as error:
            raise PartPaintError(
                f"{path} is damaged or is not an ONNX model: make one from a checkpoint with `partpaint export`"
            ) from error
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        info = ModelInfo.from_metadata(metadata, path)
        # Damaged weights still parse, and would paint a wrong picture. A tool that rewrites
        # weights on purpose drops the key.
        if (recorded := metadata.get(f"{DOMAIN}.weights_sha256")) and recorded != weights_digest(proto):
            raise PartPaintError(f"{path} is damaged: its weights do not match their checksum. Copy or export it again")
        return cls(path, proto, info)

    @property
    def is_int8(self) -> bool:
        return any(node.op_type == "QuantizeLinear" for node in self.proto.graph.node)

    @property
    def tolerance(self) -> float:
        """The mean difference in the hole, in levels of 255, that two right backends may show."""
        return INT8_TOLERANCE if self.is_int8 else self.info.tolerance

    def rewritten(self, nodes: list[onnx.NodeProto], initializers: list[onnx.TensorProto]) -> "Model":
        """The same model with another graph."""
        proto, graph = onnx.ModelProto(), self.proto.graph
        proto.CopyFrom(self.proto)
        proto.graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, initializers))
        for entry in proto.metadata_props:
            if entry.key == f"{DOMAIN}.weights_sha256":
                entry.value = weights_digest(proto)
        return Model(self.path, proto, self.info)

    @cached_property
    def digest(self) -> str:
        """Names this exact model in caches."""
        return hashlib.sha256(self.proto.SerializeToString()).hexdigest()
