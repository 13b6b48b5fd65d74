"""Kinds of network that a list of layers could belong to. Each says what the tensors' shapes leave open."""
