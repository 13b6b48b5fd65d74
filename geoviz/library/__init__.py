"""Opening a model with its data, and the models that a store holds: runs, imports and the gallery's."""
