"""Builds, compiles and timings on Dask workers, which share no files and no database."""
