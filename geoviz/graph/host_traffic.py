"""Noticing what makes a GPU stand idle: reading its values, and uploading to it."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from geoviz.models.analysis.tracing import OperatorWatcher

_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_COPYING = {"_to_copy", "copy_"}


class HostTraffic(OperatorWatcher):
    """Counts, by operator, the syncs and uploads of the code that runs inside it."""

    def __init__(self) -> None:
        super().__init__()
        self.syncs = Counter[str]()
        self.uploads = Counter[str]()

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        name = operator.overloadpacket.__name__
        given = [each for each in tree_leaves(args) if isinstance(each, Tensor)]
        if name in _COPYING and given[-1].is_cpu != result.is_cpu:
            (self.syncs if result.is_cpu else self.uploads)[name] += 1
        elif any(not each.is_cpu for each in given):
            self._note_gpu_operator(operator, name, args)
        return result

    def _note_gpu_operator(self, operator: Any, name: str, args: tuple[Any, ...]) -> None:
        if name == "lift_fresh":  # All that shows of `torch.tensor(values, device=...)`.
            self.uploads[name] += 1
        elif name in _INDEXING:
            indices = [index for index in args[1] if index is not None]
            if any(index.dtype == torch.bool for index in indices):
                self.syncs[name] += 1
            if any(index.is_cpu for index in indices):
                self.uploads[name] += 1
        elif torch.Tag.data_dependent_output in operator.tags or torch.Tag.dynamic_output_shape in operator.tags:
            self.syncs[name] += 1
