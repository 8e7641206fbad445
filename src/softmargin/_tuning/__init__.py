"""Choosing settings: work shared along a grid, and criteria that need one fit a grid point."""
