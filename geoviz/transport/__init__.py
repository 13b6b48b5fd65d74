"""Couplings, geodesics and the spaces that they are drawn in."""
