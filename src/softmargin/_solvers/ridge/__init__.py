"""Squared loss: linear systems in a kernel matrix, and the marginal likelihood."""
