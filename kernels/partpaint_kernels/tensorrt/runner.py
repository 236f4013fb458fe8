"""Loads a serialised engine, and runs it at each shape on fixed buffers."""

import json

import numpy as np

from partpaint_kernels.device.driver import Device
from partpaint_kernels.engine import Buffers, Engine
from partpaint_kernels.errors import GpuError
from partpaint_kernels.tensorrt import library, plugin


class LoadedEngine:
    def __init__(self, serialised: bytes, device: Device, name: str) -> None:
        self.trt, self.name = library.load(), name
        from polygraphy.backend.trt import get_trt_logger

        if not library.is_rtx(self.trt):
            plugin.register_plugin(self.trt)
        failure = (
            f"{name} does not load in {library.version()} on the {device.name}: it is damaged, or is from "
            "another TensorRT version or GPU. Build it again here with `partpaint build`"
        )
        with device.active(), library.explained(failure):
            # Not Polygraphy's loader, which lets an engine file run host code.
            self.runtime = self.trt.Runtime(get_trt_logger())
            self.engine = self.runtime.deserialize_cuda_engine(serialised)
            if self.engine is None:
                raise GpuError("TensorRT gave no reason")
        try:
            self.model_digest: str = json.loads(self.engine.name)["model"]
        except (ValueError, KeyError, TypeError) as error:
            raise GpuError(f"{name} was not made by `partpaint build`: build it again with that") from error
        self.least, _, self.most = (tuple(shape) for shape in self.engine.get_tensor_profile_shape("image", 0))
        # Shapes never run at the same time, so their contexts share one block of working memory.
        self.memory = device.empty((self.engine.device_memory_size_v2,), np.uint8)
        self._context_options = self.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        if library.is_rtx(self.trt):  # by default it starts on slow kernels, which a graph would keep for good
            config = self.engine.create_runtime_config()
            config.set_execution_context_allocation_strategy(self._context_options)
            config.dynamic_shapes_kernel_specialization_strategy = (
                self.trt.DynamicShapesKernelSpecializationStrategy.EAGER
            )
            self._context_options = config

    def at(self, buffers: Buffers) -> Engine:
        """Each shape gets its own context, since a captured graph relies on its context staying as it was."""
        context = self.engine.create_execution_context(self._context_options)
        if context is None:
            raise GpuError("TensorRT could not make an execution context: the GPU may be out of memory")
        context.set_device_memory(self.memory.address, self.memory.size)
        for name, array in buffers._asdict().items():
            is_input = self.engine.get_tensor_mode(name) == self.trt.TensorIOMode.INPUT
            if is_input and not context.set_input_shape(name, array.shape):
                raise GpuError(f"the engine takes images from {self.least} to {self.most}, not {buffers.image.shape}")
            context.set_tensor_address(name, array.address)

        def enqueue(stream: int) -> None:
            plugin.last_failure.error = None
            if not context.execute_async_v3(stream):
                raise GpuError(
                    f"TensorRT could not run {self.name}: {plugin.last_failure.error or 'see its log above'}"
                )

        capturable = not library.is_rtx(self.trt) or context.is_stream_capturable(self.memory.device.stream)
        # TensorRT finishes setting up on its first run, which must not be captured.
        for array in buffers[:3]:
            array[...] = np.zeros(array.shape, array.dtype)
        enqueue(self.memory.device.stream)
        self.memory.device.synchronize()
        return Engine(buffers, enqueue, capturable=capturable)
