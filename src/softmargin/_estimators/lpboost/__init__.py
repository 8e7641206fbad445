"""Boosting as a linear program."""
