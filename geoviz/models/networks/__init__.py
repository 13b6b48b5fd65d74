"""The networks that geoviz trains."""
