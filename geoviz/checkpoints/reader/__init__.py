"""The subprocess that opens a file. It imports no torch, so it starts at once and fits under a memory cap."""
