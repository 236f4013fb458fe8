"""The one place that imports ONNX Runtime and starts its sessions."""

import os
from pathlib import Path
from typing import Any

import onnx

from partpaint.model.forks import freed_only_here

# Its wheels report to Microsoft, from the moment that they are imported, unless this is set.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"


def start_session(
    proto: onnx.ModelProto, provider: Any = CPU_PROVIDER, profile: Path | None = None
) -> onnxruntime.InferenceSession:
    """`profile` is how the name of a trace file starts."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    # Left spinning after a run, its threads would take the cores from framing and encoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options, [provider], enable_fallback=False)
    return freed_only_here(session)
