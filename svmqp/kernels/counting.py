"""A running count of the kernel values that this process has computed, which comparisons of solvers read."""

from collections.abc import Iterator
from contextlib import contextmanager


class EvaluationCount:
    """Whatever computes kernel values adds them to `total`. Reading a stored one, or explicit features, adds none."""

    total = 0

    @contextmanager
    def ignored(self) -> Iterator[None]:
        before = self.total
        try:
            yield
        finally:
            self.total = before


evaluations = EvaluationCount()
