"""What the commands do once their flags and paths are checked. These modules import torch; those above don't."""
