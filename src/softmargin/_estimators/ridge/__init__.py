"""Kernel ridge regression and the Gaussian process."""
