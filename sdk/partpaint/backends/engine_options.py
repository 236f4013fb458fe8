"""What a TensorRT engine is built for, checked against its model."""

from dataclasses import dataclass

from partpaint.errors import PartPaintError, gpu_errors, needs_extra
from partpaint.framing.windows import SIDES
from partpaint.model.file import QUERY_CHUNKS, Model, ModelInfo
from partpaint.model.precision import to_half

PORTABLE_BYTES = 512 << 20  # the most that one chunk of the portable transmit's scores may take


@dataclass(frozen=True)
class EngineOptions:
    sizes: tuple[int, int] | None = None  # the least and greatest side; by default, all that framing uses
    batches: tuple[int, int] = (1, 4)
    half: bool = True
    plugin: bool | None = None  # by default, wherever TensorRT takes plugins

    def profile(self, info: ModelInfo, plugin: bool) -> dict[str, list[tuple[int, ...]]]:
        least, most = self.sizes or ((info.trained_size,) * 2 if info.fixed_size else (SIDES[0], SIDES[-1]))
        if info.fixed_size and not least == most == info.trained_size:
            raise PartPaintError(f"the {info.generator} generator runs only at {info.trained_size}: leave out --sizes")
        if least % info.size_multiple or most % info.size_multiple:
            raise PartPaintError(f"sizes must be multiples of {info.size_multiple}, not {least}:{most}")
        scores = 4 * self.batches[1] * (most // info.cell_size) ** 4 // QUERY_CHUNKS
        if not plugin and scores > PORTABLE_BYTES:
            raise PartPaintError(
                f"without the plugin, a batch of {self.batches[1]} at {most}x{most} needs {scores >> 20} MB for scores "
                f"alone (the limit is {PORTABLE_BYTES >> 20}): lower --sizes or --batches; larger pictures still paint"
            )
        usual = min(max(info.trained_size, least), most)
        corners = ((self.batches[0], least), (self.batches[0], usual), (self.batches[1], most))
        return {
            "image": [(batch, 3, side, side) for batch, side in corners],
            "mask": [(batch, 1, side, side) for batch, side in corners],
            "noise": [(batch, *info.noise_shape(side, side)) for batch, side in corners],
        }

    def uses_plugin(self) -> bool:
        from partpaint_kernels.tensorrt import library

        with needs_extra("tensorrt"), gpu_errors():
            rtx = library.is_rtx(library.load())
        return not rtx if self.plugin is None else self.plugin

    def build(self, model: Model) -> bytes:
        plugin = self.uses_plugin()
        profile, proto = self.profile(model.info, plugin), to_half(model.proto) if self.half else model.proto
        with needs_extra("tensorrt"), gpu_errors():
            from partpaint_kernels.tensorrt.builder import build

            return build(proto, profile, plugin=plugin, digest=model.digest)
