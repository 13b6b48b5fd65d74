"""Networks, and the classifier that owns their normalisation."""
