"""Counting the multiplications of a forward pass, to size work without reading a clock."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import BaseTorchFunctionMode

from geoviz.models.analysis.tracing import OperatorWatcher, uncompiled

aten = torch.ops.aten


def count_multiplications(model: Callable[[Tensor], Tensor], example: Tensor) -> int:
    """For one input of this batch, in convolutions, matrix products and attention. The model must be in eval mode."""
    # Any function mode turns off the fused transformer layers, for which torch has no formula.
    with uncompiled(), torch.inference_mode(False), torch.no_grad(), BaseTorchFunctionMode(), _FlopCounter() as counter:
        model(example.clone())
    return counter.flops // 2 // len(example)  # Half of the operations are additions.


class _FlopCounter(OperatorWatcher):
    """Adds up torch's formulas. Its FlopCounterMode takes over a second to start, and hooks other threads' modules."""

    def __init__(self) -> None:
        from torch.utils.flop_counter import flop_registry, sdpa_flop

        super().__init__()
        self.flops = 0
        self._formulas = flop_registry | {aten._scaled_dot_product_flash_attention_for_cpu: sdpa_flop}

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        if formula := self._formulas.get(operator.overloadpacket):
            self.flops += formula(*args, **kwargs, out_val=result)
        return result
