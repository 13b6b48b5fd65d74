"""One training loop, and the methods that compose in it."""
