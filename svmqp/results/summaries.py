"""What the pickle of a linear estimator keeps of its solutions: nothing by training row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Array, Data, Vector, dense
from svmqp.results.answers import KKT
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Plane
from svmqp.results.models.predictor import Verdict
from svmqp.results.solution import Certificate, Solution, with_only
from svmqp.status import Status


@dataclass(frozen=True, eq=False)
class Summaries(Stored, Sequence[Solution]):
    """For each problem: its w but for any `constant` last entry; its status; its objective and its certificate.

    `like` has all else of their models.
    """

    normals: Data
    constant: Vector | None
    status: tuple[Status, ...]
    numbers: Array
    like: Any

    _packs_matrices = True

    @classmethod
    def of(cls, solutions: Sequence[Solution], w: Array, has_constant: bool) -> "Summaries":
        def numbers(solution: Solution) -> list[float]:
            bounds = solution.certificate
            return [
                solution.objective,
                bounds.primal,
                bounds.dual,
                bounds.gap,
                bounds.w_error,
                *map(bounds.kkt.__getitem__, KKT),
            ]

        emptied = ("support", "vectors", "coef", "normals" if isinstance(solutions[0].model, AllInOne) else "plane")
        like = replace(solutions[0].model, **dict.fromkeys(emptied))  # type: ignore[arg-type]
        normals, constant = (w[:, :-1], w[:, -1].copy()) if has_constant else (w, None)
        return cls(
            normals,
            constant,
            tuple(one.status for one in solutions),
            np.array(list(map(numbers, solutions))).T.copy(),
            like,
        )

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, k: int) -> Solution:  # type: ignore[override]
        """w is the model's only vector; with all classes in one problem, each w_k is one."""
        status, (objective, primal, dual, gap, w_error, *kkt) = self.status[k], self.numbers[:, k].tolist()
        rows = np.arange(self.normals.shape[0]) if isinstance(self.like, AllInOne) else [k]
        w = dense(self.normals[rows])
        w = w if self.constant is None else np.column_stack([w, self.constant[rows]])
        model = replace(self.like, support=np.arange(len(w)), vectors=w)
        if isinstance(model, AllInOne):
            model = replace(model, coef=np.eye(len(w)), normals=w)
        else:
            model = replace(model, coef=np.ones(1), plane=Plane(w[0], np.broadcast_to(0.0, w.shape[1]), 0.0))
        certificate = Certificate(primal, dual, gap, w_error, dict(zip(KKT, kkt, strict=True)))
        return with_only(status=status, objective=objective, certificate=certificate, model=model)

    def verdicts(self) -> tuple[Verdict, ...]:
        rows = zip(self.status, *self.numbers[:5].tolist(), strict=True)
        return tuple(Verdict(*row, "native", "dual") for row in rows)  # type: ignore[call-arg]
