"""Our own model file: `save` and `load`."""
