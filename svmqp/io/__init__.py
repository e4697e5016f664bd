"""Data files and model files."""

from svmqp.io.data import Dataset, load_data

__all__ = ["Dataset", "load_data"]
