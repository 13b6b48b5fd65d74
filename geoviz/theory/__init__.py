"""The Gaussian model, in closed form and by simulation."""
