"""Real data for the tests: scikit-learn's bundled sets, and public files in the folder that SVMQP_DATA names."""

import os
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer, load_svmlight_file

# Resolved at once, as some tests change the working folder.
FOLDER = Path(os.environ["SVMQP_DATA"]).resolve() if os.environ.get("SVMQP_DATA") else None


def public_path(name):
    """The path of a public file. Skips the test where there is none."""
    if FOLDER is None or not (FOLDER / name).exists():
        pytest.skip("needs the public data: set SVMQP_DATA to its folder")
    return FOLDER / name


def public(name, *, standardize=False, n_features=None):
    """X (sparse unless standardised) and y."""
    X, y = load_svmlight_file(str(public_path(f"{name}.gz")), n_features=n_features)
    return (standardized(X.toarray()) if standardize else X), y


def standardized(X):
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / (spread + (spread == 0))


def breast_cancer(*, standardize=True):
    X, y = load_breast_cancer(return_X_y=True)
    return (standardized(X) if standardize else X), y
