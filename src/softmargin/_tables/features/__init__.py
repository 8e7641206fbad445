"""From columns of cells to scaled numbers."""
