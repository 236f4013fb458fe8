"""What the `cuda` and `tensorrt` backends share: engines by shape, batching, framing on the GPU, the self-check."""

import logging
from abc import abstractmethod
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from partpaint.backends.base import Backend
from partpaint.backends.selfcheck import SelfCheck, textured_picture
from partpaint.errors import PartPaintError, needs_extra
from partpaint.framing import host
from partpaint.framing.frame import Frame, Stencil
from partpaint.framing.windows import Window
from partpaint.model.file import Model

with needs_extra("cuda"):
    from partpaint.framing.device import FramingOnDevice, raise_faults
    from partpaint_kernels import cache
    from partpaint_kernels.device.driver import Device
    from partpaint_kernels.engine import Buffers, Engine

log = logging.getLogger("partpaint")

Shape = tuple[int, int, int]  # batch, height, width
BATCH_PIXELS = 16 * 256 * 256  # the most in one run: more gains little, and edge GPUs have little memory
KEPT_PIXELS = 8 * BATCH_PIXELS  # in all the engines that stay built
KEPT_FRAMING_PIXELS, KEPT_FRAMINGS = 16_000_000, 256  # of the windows whose masks have come more than once


class GpuBackend(Backend):
    batches: tuple[int, ...] = (1, 2, 4, 8, 16)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.device = Device.current()
        with needs_extra("cuda"):
            self.key: tuple[object, ...] = (
                cache.code_version(),
                self.device.name,
                self.device.driver_version,
                model.digest,
                self.name,
            )
        self._check = SelfCheck(model, self.name)
        self._engines: OrderedDict[Shape, Engine] = OrderedDict()
        self._framings: dict[object, FramingOnDevice] = {}
        self._faults = self.device.staged(np.zeros(2, np.int32))

    @abstractmethod
    def build(self, buffers: Buffers) -> Engine: ...

    def start(self, *key: object) -> None:
        """Proves that the backend works, so that `auto` can pass over it if not. `key` is what else it depends on."""
        self.key += key
        with self.session():
            side = min(self.layout.sides, key=lambda side: abs(side - self.info.trained_size))
            self.engine((self.batches[0], side, side))
            self._once("framing", self._check_framing)

    def session(self) -> AbstractContextManager[object]:
        return self.device.active()

    def engine(self, shape: Shape) -> Engine:
        if shape not in self._engines:
            while self._engines and sum(map(np.prod, [shape, *self._engines])) > KEPT_PIXELS:
                self._engines.popitem(last=False)
                self._framings.clear()
            engine = self.build(self._buffers(shape))
            self._once(shape, lambda: self._check.network(engine.run, shape))
            self._engines[shape] = engine
        self._engines.move_to_end(shape)
        return self._engines[shape]

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self.session():
            return self.engine((len(image), image.shape[2], image.shape[3])).run(image, mask, noise)

    def paint(self, frames: list[Frame]) -> None:
        by_size = defaultdict(list)
        for frame in frames:
            by_size[frame.stencil.network_size].append(frame)
        for (height, width), waiting in by_size.items():
            while waiting:
                most = min(len(waiting), BATCH_PIXELS // (height * width))
                batch = max(size for size in self.batches if size <= max(most, self.batches[0]))
                engine, group, waiting = self.engine((batch, height, width)), waiting[:batch], waiting[batch:]
                framings = [self._framing(frame, engine, slot) for slot, frame in enumerate(group)]
                for frame, framing in zip(group, framings, strict=True):
                    framing.cut(frame)
                engine.replay()
                for frame, framing in zip(group, framings, strict=True):
                    framing.paste(frame)
        raise_faults(self._faults)

    def close(self) -> None:
        with self.session():
            self.device.synchronize()
            self._engines.clear()
            self._framings.clear()
            self.device.trim()

    def _framing(self, frame: Frame, engine: Engine, slot: int) -> FramingOnDevice:
        key = (frame.stencil, engine, slot, frame.pixels.shape[2], frame.pixels.dtype)
        if framing := self._framings.get(key):
            return framing
        framing = FramingOnDevice(frame, engine.buffers, slot, self._faults)
        if frame.stencil.is_reused:
            kept = sum(each.stencil.unknown.size for each in (framing, *self._framings.values()))
            if kept > KEPT_FRAMING_PIXELS or len(self._framings) >= KEPT_FRAMINGS:
                self._framings.clear()
            self._framings[key] = framing
        return framing

    def _buffers(self, shape: Shape) -> Buffers:
        return Buffers.allocate(self.device, shape, self.info.noise_shape(*shape[1:]), self.info.cell_size)

    def _once(self, what: object, check: Callable[[], object]) -> None:
        passed = cache.Entry("checks", self.key, what)
        if passed.read() is None:
            log.info("checking the %s backend against the CPU: %s", self.name, what)
            check()
            passed.write(b"passed")

    def _check_framing(self) -> None:
        """Both sides paste the same made-up painting, so that only cutting and pasting are compared."""
        picture, hole = (textured_picture(101, 128) * 255).astype(np.uint8), np.zeros((101, 128), np.uint8)
        target = (slice(40, 64), slice(48, 80))
        hole[target] = 255
        window = Window((slice(0, 101), slice(0, 128)), 2, (64, 64), target, np.ones((3, 4), bool))
        ours, theirs = picture.copy(), picture.copy()
        stencil = Stencil(window, hole, hole, 5, self.info)
        frame, reference = Frame(stencil, ours), Frame(stencil, theirs)
        buffers = self._buffers((1, *stencil.network_size))
        painting = np.ascontiguousarray(textured_picture(*stencil.network_size, seed=1).transpose(2, 0, 1))
        source = np.random.default_rng(0).integers(0, buffers.source.size, buffers.source.shape[1:], np.int32)
        buffers.painting[0], buffers.source[0] = painting, source
        framing = FramingOnDevice(frame, buffers, 0, self._faults)
        for _ in range(2):  # the second time, as graphs
            framing.cut(frame)
            framing.paste(frame)
        image, mask = host.cut(reference)
        host.paste(reference, image, painting, source)
        errors = (
            np.abs(ours.astype(int) - theirs)[hole > 0].mean(),
            255 * np.abs(buffers.image[0].to_host() - image).max(),
            255 * np.abs(buffers.mask[0].to_host() - mask).max(),
        )
        if not (all(error < 0.3 for error in errors) and np.array_equal(ours[hole == 0], picture[hole == 0])):
            raise PartPaintError(
                f"the {self.name} backend frames pictures differently from the CPU (off by {max(errors):.2f}/255). "
                "Use --backend cpu, and report `partpaint doctor --check`"
            )
