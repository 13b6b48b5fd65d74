"""Long work that is stored as it goes: the protocol for a kind of job, running one, and the worker."""
