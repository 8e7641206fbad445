"""Optimisers. They know nothing of estimators or labels."""
