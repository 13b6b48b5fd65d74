"""Randomized smoothing: sampling, confidence bounds and certificates."""
