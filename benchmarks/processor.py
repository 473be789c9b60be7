"""Name the processor, and hold every library to AVX2, as on a laptop that lacks AVX-512."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

HELD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
}


def avx512_features() -> list[str]:
    """Those that NumPy finds here, by its names for them."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return [name for name in found if name.startswith(("AVX512", "X86_V4"))]


@contextmanager
def avx512(is_on: bool) -> Iterator[None]:
    """For the processes that are started inside it."""
    features = " ".join(avx512_features())
    held = {} if is_on or not features else HELD_TO_AVX2 | {"NPY_DISABLE_CPU_FEATURES": features}
    with patch.dict(os.environ, held):
        yield


def description() -> str:
    """One line, to print above a table."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    kernels = os.environ.get("OPENBLAS_CORETYPE")
    return (
        f"{named[1] if named else platform.processor()}, {psutil.cpu_count()} cores, "
        f"{'with' if avx512_features() else 'without'} AVX-512, {platform.system()}, Python "
        f"{platform.python_version()}, NumPy {np.__version__}"
        + (f", OpenBLAS always on its {kernels} kernels" if kernels else "")
    )
