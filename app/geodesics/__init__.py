"""The parts of the Geodesics page."""
