"""Kernels, evaluated to balls that contain their exact values."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq

BLOCK = 256  # rows and columns at a time: about 10 MB of balls


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of the CSR array X under a kernel: linear, rbf, laplacian, polynomial, sigmoid or matrix.

    Or it is "+" or "*" of its `parts`, times `gamma`.

    A matrix from the user stands for its symmetric part. `places` gives each point's row in it; for a polynomial with
    a negative coef0 it gives the first equal point.
    """

    kernel: str
    X: Any
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0
    matrix: Any = None
    places: Any = None
    parts: tuple["Points", ...] = ()

    @property
    def is_semidefinite(self) -> bool:
        """By a theorem."""
        if self.parts:
            return all(part.is_semidefinite for part in self.parts)
        return self.kernel in ("linear", "rbf", "laplacian") or (self.kernel == "polynomial" and self.coef0 >= 0)

    def row(self, i: int) -> dict[int, float]:
        part = slice(self.X.indptr[i], self.X.indptr[i + 1])
        return {k: x for k, x in zip(self.X.indices[part].tolist(), self.X.data[part].tolist(), strict=True) if x}

    def features(self, i: int) -> dict[int, Any]:
        """φ of a linear kernel; or of a polynomial, as its weighted monomials in the order that a model stores them."""
        row = self.row(i)
        if self.kernel == "linear":
            return row
        base = [arb(self.gamma).sqrt() * row.get(k, 0) for k in range(self.X.shape[1])]
        base += [arb(self.coef0).sqrt()] if self.coef0 else []
        features = {}
        for k, factors in enumerate(combinations_with_replacement(range(len(base)), self.degree)):
            ways = math.factorial(self.degree) // math.prod(map(math.factorial, Counter(factors).values()))
            features[k] = math.prod((base[factor] for factor in factors), start=arb(ways).sqrt())
        return features

    def monomials(self, i: int) -> dict[int, Any]:
        """Those features as rationals, without their weights."""
        row = {k: fmpq(*x.as_integer_ratio()) for k, x in self.row(i).items()}
        if self.kernel == "linear":
            return row
        base = [row.get(k, fmpq()) for k in range(self.X.shape[1])] + [fmpq(1)] * bool(self.coef0)
        choices = combinations_with_replacement(base, self.degree)
        return {k: math.prod(factors, start=fmpq(1)) for k, factors in enumerate(choices)}

    def scores(self, rows: Sequence[int], coef: dict[int, arb]) -> list[arb]:
        """Σ_j coef_j·K(x_i, x_j) for each of the rows."""
        if self.kernel == "linear":
            w: dict[int, arb] = {}
            for j, c in coef.items():
                for k, x in self.row(j).items():
                    w[k] = w.get(k, 0) + c * x
            return [sum((w[k] * x for k, x in self.row(i).items() if k in w), arb()) for i in rows]
        scores = []
        for some in pieces(rows):
            total = arb_mat(len(some), 1)
            for cols in pieces(list(coef)):
                total += self.block(some, cols) * arb_mat([[coef[j]] for j in cols])
            scores += total.entries()
        return scores

    def square(self, coef: dict[int, arb]) -> arb:
        """Σ coef_i·coef_j·K(x_i, x_j), from the blocks on and above the diagonal."""
        parts = [list(coef)] if self.kernel == "linear" else list(pieces(list(coef)))
        total = arb()
        for k, rows in enumerate(parts):
            weights = {j: coef[j] * (1 if part is rows else 2) for part in parts[k:] for j in part}
            total += sum((coef[i] * score for i, score in zip(rows, self.scores(rows, weights), strict=True)), arb())
        return total

    def block(self, rows: Any, cols: Any) -> arb_mat:
        if self.parts:
            sides = zip(*(part.block(rows, cols).entries() for part in self.parts), strict=True)
            combine: Any = sum if self.kernel == "+" else math.prod
            return arb_mat(len(rows), len(cols), [self.gamma * combine(values) for values in sides])
        if self.kernel == "matrix":
            down, across = self.places[rows], self.places[cols]
            return (balls(self.matrix[np.ix_(down, across)]) + balls(self.matrix.T[np.ix_(down, across)])) / 2
        A, B, gamma = self.X[rows], self.X[cols], arb(self.gamma)
        if self.kernel == "laplacian":
            return arb_mat([[(-gamma * distance).exp() for distance in line] for line in _l1_distances(A, B)])
        is_rbf = self.kernel == "rbf"
        if is_rbf:  # the exponent is 2γ·x·x′ − γ‖x‖² − γ‖x′‖²
            left = arb_mat([[-gamma * self._square(i), 1] for i in rows])
            sums = left * arb_mat([[arb(1)] * len(cols), [-gamma * self._square(j) for j in cols]])
        else:
            sums = balls(np.full((len(rows), len(cols)), self.coef0))
        for some in pieces(np.intersect1d(A.indices, B.indices)):
            sums += (balls(A[:, some].toarray()) * (2 * gamma if is_rbf else gamma)) * balls(B[:, some].toarray().T)
        values = map(arb.exp if is_rbf else arb.tanh if self.kernel == "sigmoid" else self._power, sums.entries())
        return arb_mat(len(rows), len(cols), list(values))

    def defect(self, factor: Any, sizes: Any) -> list[arb]:
        """δ for each point such that K + diag(δ) is semidefinite, from any matrix F and any positive sizes m.

        On the distinct points K = FᵀF + E, and E + diag(δ) scaled by m is diagonally dominant. k equal points take
        k times their δ each, since the square of a sum is at most k times the sum of the squares.
        """
        _, distinct, place_of, copies = np.unique(self.places, True, True, True)
        weights, defects = arb_mat([[1 / arb(size)] for size in sizes.tolist()]), []
        for some in pieces(range(len(distinct))):
            left, radii, diagonal = balls(factor[:, some].T), arb_mat(len(some), 1), []
            for cols in pieces(range(len(distinct))):
                E = self.block(distinct[some], distinct[cols]) - left * balls(factor[:, cols])
                for i in range(len(some) if cols == some else 0):
                    diagonal.append(E[i, i])
                    E[i, i] = 0
                magnitudes = arb_mat(len(some), len(cols), list(map(abs, E.entries())))
                radii += magnitudes * arb_mat([[weights[j, 0]] for j in cols])
            defects += [(radii[i, 0] * float(sizes[j]) - diagonal[i]).upper().max(arb()) for i, j in enumerate(some)]
        return [defects[place] * int(copies[place]) for place in place_of]

    def _square(self, i: int) -> arb:
        return sum((arb(x) * x for x in self.row(i).values()), arb())

    def _power(self, base: arb) -> arb:
        return math.prod([base] * self.degree, start=arb(1))


def pieces(items: Any) -> Iterator[list[int]]:
    return (list(items[start : start + BLOCK]) for start in range(0, len(items), BLOCK))


def balls(values: Any) -> arb_mat:
    return arb_mat(values.shape[0], values.shape[1], values.ravel().tolist())


def _l1_distances(A: Any, B: Any) -> Iterator[list[arb]]:
    """Exactly, as whole multiples of one power of two."""
    used = np.union1d(A.indices, B.indices)
    unit = max((x.as_integer_ratio()[1] for x in (*A.data.tolist(), *B.data.tolist())), default=1)

    def whole(x: float) -> int:
        above, below = x.as_integer_ratio()
        return above * (unit // below)

    left, right = (np.frompyfunc(whole, 1, 1)(M[:, used].toarray()) for M in (A, B))
    for row in left:
        yield [arb(distance) / unit for distance in np.abs(right - row).sum(axis=1).tolist()]
