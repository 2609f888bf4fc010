"""Fitting the engine to this machine."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from ...core.errors import require

logger = logging.getLogger(__name__)
NATIVE_BUILD = (
    'CMAKE_ARGS="-DLLAMA_LLGUIDANCE=OFF -DLLAMA_BUILD_BORINGSSL=OFF" '
    "pip install --force-reinstall --no-cache-dir --no-binary xllamacpp xllamacpp"
)
# Linux's names for the instructions that speed up a quantised model, and llama.cpp's.
_FAST = {
    "avx512_vnni": "AVX512_VNNI",
    "avx512f": "AVX512",
    "avx_vnni": "AVX_VNNI",
    "i8mm": "MATMUL_INT8",
    "asimddp": "DOTPROD",
}


def llama_cpp() -> ModuleType:
    # OpenMP reads this once, as it loads. By default a thread that waits for another spins for milliseconds, on the
    # very core that the other needs when the machine is busy.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    return require("xllamacpp", "embedded")


def threads() -> int | None:
    """The cores that this process may use, if that is far fewer than the engines would find on the machine."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return cores if cores and 2 * cores <= (os.cpu_count() or 0) else None


def gpu(llama: ModuleType) -> str | None:
    """A build for Metal, CUDA, ROCm or Vulkan lists its devices, and by default puts all that fits on them."""
    return next((str(d["description"]) for d in llama.get_device_info() if "GPU" in d["type"].name), None)


def unused_instructions(build: str, cpu_info: Path = Path("/proc/cpuinfo")) -> list[str]:
    """What the processor has and the build, as `get_system_info` describes it, lacks."""
    with suppress(OSError):
        flags = set(cpu_info.read_text().split())
        return [name for flag, name in _FAST.items() if flag in flags and f" {name} = 1" not in build]
    return []


def report(llama: ModuleType) -> None:
    if device := gpu(llama):
        logger.info("Running on %s", device)
    elif unused := unused_instructions(llama.get_system_info()):
        logger.warning("This processor's %s could run the model faster. To build for it: %s", unused[0], NATIVE_BUILD)
