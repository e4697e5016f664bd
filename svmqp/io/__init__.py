"""Data files and model files."""

from svmqp.io.data import Dataset, load_data
from svmqp.io.model_files import load_model, save_model
from svmqp.results.models.predictor import Predictor

__all__ = ["Dataset", "Predictor", "load_data", "load_model", "save_model"]
