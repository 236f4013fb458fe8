"""What the `cuda` and `tensorrt` backends share: engines by shape, batching, framing on the GPU, the self-check."""

import logging
import math
from abc import abstractmethod
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from partpaint.backends.base import Backend, failing
from partpaint.backends.selfcheck import SelfCheck, textured_picture
from partpaint.errors import PartPaintError, needs_extra
from partpaint.framing import host
from partpaint.framing.frame import Frame, Stencil
from partpaint.framing.windows import Window
from partpaint.model.file import Model

with needs_extra("cuda"):
    from partpaint.framing.device import SETTINGS, FramingOnDevice, Run
    from partpaint_kernels import cache
    from partpaint_kernels.device.driver import Device
    from partpaint_kernels.engine import Buffers, Engine
    from partpaint_kernels.framing import Pipeline

log = logging.getLogger("partpaint")

Shape = tuple[int, int, int]  # batch, height, width
BATCH_PIXELS = 16 * 256 * 256  # the most in one run: more gains little, and edge GPUs have little memory
KEPT_PIXELS = 8 * BATCH_PIXELS  # in all the engines that stay built
UPLOAD_PIXELS = 16_000_000  # of the pictures' own, after which a wave goes on in another upload


class GpuBackend(Backend):
    batches: tuple[int, ...] = (1, 2, 4, 8, 16)

    def __init__(self, model: Model, device: int | None) -> None:
        super().__init__(model)
        self.device = Device.current(device)
        self.key: tuple[object, ...] = (
            cache.code_version(), self.device.name, self.device.driver_version, model.digest, self.name,
        )  # fmt: skip
        self._check, self._passed = SelfCheck(model, self.name), set[object]()
        self._pipelines: OrderedDict[Shape, Pipeline] = OrderedDict()

    @abstractmethod
    def build(self, buffers: Buffers) -> Engine: ...

    def code_of(self, engine: Engine) -> Iterable[object]:
        """Names for the machine code that an engine runs. It is checked if any is new."""
        return [engine.buffers.shape]

    def start(self, *key: object) -> None:
        """Proves that the backend works, so that `auto` can pass over it if not. `key` is what else it depends on."""
        self.key += key
        with failing(), self.session():
            side = min(self.layout.sides, key=lambda side: abs(side - self.info.trained_size))
            self.engine((self.batches[0], side, side))
            self._once(["framing"], self._check_framing)

    def session(self) -> AbstractContextManager[object]:
        return self.device.active()

    def engine(self, shape: Shape) -> Engine:
        return self._pipeline(shape).engine

    def run(self, image: np.ndarray, mask: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self.session():
            return self.engine((len(image), image.shape[2], image.shape[3])).run(image, mask, noise)

    def paint(self, frames: list[Frame]) -> None:
        by_size = defaultdict(list)
        for frame in frames:
            by_size[frame.stencil.network_size].append(frame)
        runs: list[Run] = []
        pixels = 0
        for (height, width), waiting in by_size.items():
            while waiting:
                most = min(len(waiting), BATCH_PIXELS // (height * width))
                batch = self.batches[max(bisect_right(self.batches, most) - 1, 0)]
                group, waiting = waiting[:batch], waiting[batch:]
                if pixels > UPLOAD_PIXELS:
                    self._framing.paint(runs)
                    runs, pixels = [], 0
                # An engine that takes no batch this small paints the first window again.
                runs.append((self._pipeline((batch, height, width)), group + group[:1] * (batch - len(group))))
                pixels += sum(frame.stencil.unknown.size for frame in group)
        if runs:
            self._framing.paint(runs)

    def close(self) -> None:
        with self.session():
            self.device.synchronize()
            try:
                self._framing.raise_earlier_faults(wait=True)
            finally:
                self._pipelines.clear()
                del self._framing
                self.device.trim()

    @cached_property
    def _framing(self) -> FramingOnDevice:
        return FramingOnDevice(self.device)

    def _pipeline(self, shape: Shape) -> Pipeline:
        if shape not in self._pipelines:
            while self._pipelines and sum(map(math.prod, [shape, *self._pipelines])) > KEPT_PIXELS:
                self._pipelines.popitem(last=False)
            engine = self.build(self._buffers(shape))
            self._once(self.code_of(engine), lambda: self._check.network(engine.run, shape))
            self._pipelines[shape] = Pipeline(engine, SETTINGS)
        self._pipelines.move_to_end(shape)
        return self._pipelines[shape]

    def _buffers(self, shape: Shape) -> Buffers:
        return Buffers.allocate(self.device.empty, shape, self.info.noise_shape(*shape[1:]), self.info.cell_size)

    def _once(self, names: Iterable[object], check: Callable[[], object]) -> None:
        """Runs the check, unless all that it would prove has passed before."""
        entries = {name: cache.Entry("checks", self.key, name) for name in set(names) - self._passed}
        if unproven := [entry for entry in entries.values() if entry.read() is None]:
            log.info("checking the %s backend against the CPU", self.name)
            check()
            for entry in unproven:
                entry.write(b"passed")
        self._passed.update(entries)

    def _check_framing(self) -> None:
        """Both sides paste the same made-up painting, so that only cutting and pasting are compared."""
        picture, hole = (textured_picture(101, 128) * 255).astype(np.uint8), np.zeros((101, 128), np.uint8)
        target = (slice(40, 64), slice(48, 80))
        hole[target] = 255
        window = Window((slice(0, 101), slice(0, 128)), 2, (64, 64), target, np.ones((3, 4), bool))
        ours, theirs = picture.copy(), picture.copy()
        stencil = Stencil(window, hole, hole, 5, self.info)
        buffers, reference = self._buffers((1, *stencil.network_size)), Frame(stencil, theirs)
        painting = np.ascontiguousarray(textured_picture(*stencil.network_size, seed=1).transpose(2, 0, 1))
        source = np.random.default_rng(0).integers(0, buffers.source.size, buffers.source.shape[1:], np.int32)
        buffers.painting[0], buffers.source[0] = painting, source
        self._framing.paint([(Pipeline(Engine(buffers, lambda stream: None), SETTINGS), [Frame(stencil, ours)])])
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
