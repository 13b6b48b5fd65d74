"""What a pass of a model does besides computing: random draws, changes of state, and the range of its output."""
