"""From a fitted model and its rows to the frozen record that the theorems read."""
