"""Kernel machines on a sample of centers."""
