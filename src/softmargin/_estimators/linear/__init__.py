"""The linear support vector machines."""
