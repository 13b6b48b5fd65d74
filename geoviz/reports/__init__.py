"""The robustness report on one model."""
