"""Certificates from held-out rows: split, fit, count the errors and issue the claim."""
