"""How a device is spelled, known without torch."""

import re

from geoviz.errors import UserError

# All that torch can spell. `pick_device` finds out whether this machine has one.
DEVICE_TYPES = (
    *("cpu", "cuda", "mps", "xpu", "mtia", "hpu", "ipu", "xla", "hip", "ve", "fpga", "maia", "lazy", "meta"),
    *("vulkan", "mkldnn", "opengl", "opencl", "ideep", "privateuseone"),
)
_NAME = re.compile(rf"auto|({'|'.join(DEVICE_TYPES)})(:(0|[1-9][0-9]*))?")


def check_device_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise unknown_device(name)


def unknown_device(name: str) -> UserError:
    return UserError(f"Unknown device '{name}'. Use auto, cpu, cuda, cuda:N or mps.")
