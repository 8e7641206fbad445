"""The kernel support vector machines."""
