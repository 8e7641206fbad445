"""Rows on Dask. Importing any module here imports Dask, so only Dask input may lead here."""
