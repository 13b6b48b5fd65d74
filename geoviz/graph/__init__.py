"""A faster copy of any feed-forward model: record one pass as a graph, simplify it and check it."""
