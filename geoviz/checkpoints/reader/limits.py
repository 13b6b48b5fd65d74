"""The caps that the reader puts on itself."""

from contextlib import suppress

from geoviz.checkpoints.contents import CPU_SECONDS


def limit_resources(memory_bytes: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limits, and macOS none on memory.
        import resource

        for kind, wanted in ((resource.RLIMIT_CPU, CPU_SECONDS), (resource.RLIMIT_DATA, memory_bytes)):
            # Only the soft limit, whose signal tells it from other causes, and which can be raised for ONNX.
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
