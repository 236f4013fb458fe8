"""A process that compiles: it reads pickled variants, and answers each with a Binary or with why it failed."""

import importlib
import os
import pickle
import sys
import tempfile
from contextlib import suppress
from typing import Any

from partpaint_kernels.device.gpus import REGISTERS
from partpaint_kernels.device.launch import Binary, Variant


def compile_variant(variant: Variant, arch: int) -> Binary:
    import triton
    from triton.backends.compiler import GPUTarget

    module, _, name = variant.kernel.partition(".")
    function = getattr(importlib.import_module(f"partpaint_kernels.programs.{module}"), name)
    types, constants = dict(variant.types), dict(variant.constants)
    if "OVERLAP" in function.arg_names:
        constants["OVERLAP"] = arch >= 90
    source = triton.compiler.ASTSource(
        function,
        {name: types.get(name, "constexpr") for name in function.arg_names},
        constants,
        {(function.arg_names.index(name),): [["tt.divisibility", 16]] for name in variant.aligned},
    )
    options: dict[str, Any] = {"num_warps": variant.warps, "num_stages": variant.stages, "enable_fp_fusion": True}
    if (registers := REGISTERS // (variant.resident * 32 * variant.warps)) < 255:
        options["maxnreg"] = registers
    compiled = triton.compile(source, GPUTarget("cuda", arch, 32), options)
    if compiled.metadata.global_scratch_size or compiled.metadata.num_warps != variant.warps:
        raise ValueError("it needs a launch that we do not make")
    parameters = [name for name in function.arg_names if name in types]
    overlaps = constants.get("OVERLAP", False)
    return Binary(compiled.metadata.name, parameters, compiled.metadata.shared, overlaps, compiled.asm["cubin"])


def main(arch: int, niceness: int) -> None:
    os.nice(niceness)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that Triton prints is taken for an answer
    with tempfile.TemporaryDirectory() as folder, suppress(EOFError, BrokenPipeError):
        # Its own cache would be a second copy of ours, in a home folder that may be read-only.
        os.environ.update(TRITON_HOME=folder, TRITON_CACHE_DIR=folder, TRITON_INTERPRET="0")
        while True:
            variant = pickle.load(sys.stdin.buffer)
            try:
                answer: Binary | str = compile_variant(variant, arch)
            except Exception as error:  # Triton, LLVM and ptxas each have their own
                answer = " ".join(str(error.__cause__ or error).split())[-300:]
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
