"""Fitted attributes that are made from an estimator's `Solved` when first read, so that it holds each row once."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

T = TypeVar("T")


class Derived(cached_property[T]):
    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is not None and "_solved" not in vars(estimator):
            raise AttributeError(f"{type(estimator).__name__!r} object has no attribute {self.attrname!r}")
        return super().__get__(estimator, owner)

    def can_be_made_again(self, estimator: Any, value: Any) -> bool:
        """Not once the user has changed it, nor in an estimator from a release that stored it."""
        if "_solved" not in vars(estimator):
            return False
        made: Any = self.func(estimator)
        if type(value) is not type(made):
            return False
        if isinstance(value, list):
            return value == made
        if sparse.issparse(value):
            return value.shape == made.shape and not (value != made).nnz
        return np.array_equal(value, made)
