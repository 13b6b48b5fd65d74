"""Parts of the Gaussian theory page."""
