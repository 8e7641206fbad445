"""Encode, search and fit: all that `softmargin fit` learns from rows, as one estimator."""
