"""Grids of training runs over seeds, each measured the same way, here or on a cluster."""
