"""The contract for a classifier, the networks that meet it, and calling anybody's module under it."""
