"""Empirical measures of a model: accuracy, attacks and performance geodesics."""
