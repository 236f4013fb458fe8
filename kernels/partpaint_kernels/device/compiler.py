"""Compiles kernels to machine code ahead of their launch. It needs no GPU."""

import importlib
import json
import logging
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from partpaint_kernels import cache
from partpaint_kernels.device.launch import Variant
from partpaint_kernels.errors import GpuError

log = logging.getLogger("partpaint")
_parsing = threading.Lock()


class Binary(NamedTuple):
    name: str
    parameters: list[str]  # in the kernel's own order
    shared_bytes: int
    cubin: bytes


def program(kernel: str) -> Any:
    module, _, function = kernel.partition(".")
    return getattr(importlib.import_module(f"partpaint_kernels.programs.{module}"), function)


def compile_variant(variant: Variant, arch: int) -> Any:
    """Triton's compiled kernel, with its PTX and metadata."""
    import triton
    from triton.backends.compiler import GPUTarget

    class Source(triton.compiler.ASTSource):
        """These two steps parse Python, which CPython 3.11 cannot do in two threads at once."""

        def hash(self) -> Any:
            with _parsing:
                return super().hash()

        def make_ir(self, *arguments: Any) -> Any:
            with _parsing:
                return super().make_ir(*arguments)

    with _parsing:
        function, types = program(variant.kernel), dict(variant.types)
    source = Source(
        function,
        {name: types.get(name, "constexpr") for name in function.arg_names},
        dict(variant.constants),
        {(function.arg_names.index(name),): [["tt.divisibility", 16]] for name in variant.aligned},
    )
    options = {"num_warps": variant.warps, "num_stages": variant.stages, "enable_fp_fusion": True}
    try:
        return triton.compile(source, GPUTarget("cuda", arch, 32), options)
    except (triton.TritonError, RuntimeError) as error:
        reason = " ".join(str(error).split())[-200:]
        raise GpuError(
            f"Triton {triton.__version__} cannot compile {variant.kernel} for sm_{arch}: {reason}"
        ) from error


def binaries(variants: Iterable[Variant], arch: int) -> dict[Variant, Binary]:
    entries = {variant: cache.Entry("kernels", cache.code_version(), arch, variant) for variant in variants}
    stored = {variant: entry.read() for variant, entry in entries.items()}

    def build(variant: Variant) -> bytes:
        compiled, types = compile_variant(variant, arch), dict(variant.types)
        parameters = [name for name in program(variant.kernel).arg_names if name in types]
        header = json.dumps([compiled.metadata.name, parameters, compiled.metadata.shared])
        value: bytes = f"{header}\n".encode() + compiled.asm["cubin"]
        entries[variant].write(value)
        return value

    if missing := [variant for variant, value in stored.items() if value is None]:
        log.log(logging.WARNING if len(missing) > 8 else logging.INFO, "compiling %d GPU kernels, once", len(missing))
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
            stored.update(zip(missing, threads.map(build, missing), strict=True))

    def unpack(value: bytes) -> Binary:
        header, _, cubin = value.partition(b"\n")
        name, parameters, shared_bytes = json.loads(header)
        return Binary(name, parameters, shared_bytes, cubin)

    return {variant: unpack(value) for variant, value in stored.items() if value}
