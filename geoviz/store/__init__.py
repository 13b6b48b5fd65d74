"""Job folders and cached results on disk."""

from geoviz.store.job import Job, Status
from geoviz.store.store import Store

__all__ = ["Job", "Status", "Store"]
