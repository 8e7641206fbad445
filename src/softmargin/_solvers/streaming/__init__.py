"""Squared losses on rows that are seen only in passes: Newton steps by conjugate gradients."""
