"""A `Solution` that reads the record of answers. Each part of it is worked out when it is first asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmqp._stored import Stored
from svmqp.arrays import Data, Index, Vector, frozen
from svmqp.caching import cached_property
from svmqp.postprocess.classes import class_multipliers, multipliers_of, term_slack
from svmqp.postprocess.proofs.preparing import proofs_when_asked
from svmqp.results.answers import AT_HIGH, AT_LOW, TIGHT, Answers, Proofs, Stated
from svmqp.results.building import model_of
from svmqp.results.kept import NO_ROWS, KeptRows
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.model import Model
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.results.models.predictor import AnyModel
from svmqp.results.solution import Details, Interval, Partition, Position, Solution, read_when_asked
from svmqp.results.solved import Part, Solved


def solution_of(answers: Answers, points: Data) -> Solution:
    """Of one dual. Of the points of its workspace, it keeps only those that it needs."""
    assert isinstance(answers.stated, Stated)
    model, is_needed = model_of(answers, points.__getitem__), np.zeros(points.shape[0], bool)
    is_needed[needed_rows(answers)] = True
    return read_when_asked(Reader(answers, 0, KeptRows.of(points, model, is_needed), model))


def start_from(answers: Answers) -> Solution:
    """Of one dual, with only what another solve needs of it."""
    return read_when_asked(Reader(answers, 0, NO_ROWS))


@dataclass(frozen=True, eq=False)
class Solutions(Stored, Sequence[Solution]):
    """Those of a fit. They hold each row that they need once."""

    solved: Solved
    kept: KeptRows

    @classmethod
    def of(cls, solved: Solved, X: Data, model: AnyModel | None) -> "Solutions":
        is_needed = np.zeros(X.shape[0], bool)
        for _, answers in solved.parts:
            is_needed[needed_rows(answers)] = True
        return cls(solved, KeptRows.of(X, model, is_needed))

    def _state(self) -> dict[str, Any]:
        """A precomputed matrix is not pickled, so the proofs that need it are made now."""
        if not (self.kept.is_matrix and len(self.kept.numbers)):
            return vars(self)
        parts = []
        for number in np.flatnonzero(self.solved.is_solved).tolist():
            solution = self[number]
            proofs = Proofs(solution.partition.exact, vars(solution)["_is_unique"])
            parts.append(Part(np.array([number]), replace(self.solved.answers(number), proofs=proofs)))
        kept = replace(NO_ROWS, model=self.kept.model)
        return {"solved": replace(self.solved, parts=tuple(parts)), "kept": kept}

    def __len__(self) -> int:
        return self.solved.size

    def __getitem__(self, number: int) -> Solution:  # type: ignore[override]
        (answers, place), model = self.solved.place_of(range(len(self))[number]), self.kept.model
        is_whole = isinstance(answers.stated, Stated) and answers.stated.rows is None
        return read_when_asked(
            Reader(answers, place, self.kept, model if is_whole and not isinstance(model, OneAgainstOne) else None)
        )


def needed_rows(answers: Answers) -> Index:
    """Those of the proofs that are still to be made, by their numbers among the training rows."""
    stated = answers.stated
    if answers.proofs is not None:
        return np.empty(0, np.intp)
    terms = np.flatnonzero((answers.coef != 0) | (answers.flags >= TIGHT))
    if not isinstance(stated, Stated):
        return stated.terms.rows[stated.places()[terms]]
    return stated.dual.rows[terms] if stated.rows is None else stated.rows[stated.dual.rows[terms]]


@dataclass(frozen=True, eq=False)
class Reader:
    """Of dual k. Its model is built from the kept rows, unless it is given."""

    answers: Answers
    k: int
    kept: KeptRows
    model: Model | AllInOne | None = None

    def fields(self, name: str) -> dict[str, Any]:
        """That field of the `Solution`, and any others that come with it."""
        answers, k = self.answers, self.k
        if name == "status":
            return {name: answers.status[k]}
        if name in ("objective", "certificate", "run"):
            objective = float(answers.numbers["objective"][k])
            return {"objective": objective, "certificate": answers.certificate(k), "run": answers.run(k)}
        if name == "model":
            return {name: self.model or model_of(self._one, self._own_rows.take)}
        if name in ("_details", "b_interval", "margin", "rho", "epsilon"):
            return self._of_whole()
        return self._of_rows() if self._stated.dual._classes is None else self._of_classes()

    @cached_property
    def _one(self) -> Answers:
        return self.answers.one(self.k)

    @property
    def _stated(self) -> Stated:
        assert isinstance(self._one.stated, Stated)
        return self._one.stated

    @property
    def _own_rows(self) -> KeptRows:
        return self.kept.among(self._stated.rows)

    def _of_whole(self) -> dict[str, Any]:
        answers, record = self._one, self._one.numbers[0]
        dual, about, meaning = self._stated.dual, self._stated.description, self._stated.meaning
        (n, _), sources, scale, margin = about.shape, dual._sources, float(record["scale"]), None
        if meaning.signs is not None:
            margin = 2 * scale / math.sqrt(record["square"]) if record["square"] > 0 else math.inf
        details = Details(
            title=about.title,
            coef=answers.coef,
            n_rows=n,
            C=about.C,
            polished=bool(record["polished"]),
            degenerate=bool(record["degenerate"]) and dual.is_homogeneous and not dual.targets.any(),
            is_by_row=not (sources and sources.by_term) or np.array_equal(dual.rows[: sources.losses], np.arange(n)),
            lineage=about.lineage,
            last_product=answers.last_product,
            has_square=dual.has_square,
            has_all_classes=dual._classes is not None,
        )
        return {
            "_details": details,
            "b_interval": Interval(*(record["b_interval"] / scale).tolist()),
            "margin": 0.0 if margin and record["degenerate"] else margin,
            "rho": None if meaning.rho is None else float(meaning.rho),
            "epsilon": meaning.epsilon,
        }

    @np.errstate(all="ignore")
    def _of_rows(self) -> dict[str, Any]:
        answers, dual, meaning = self._one, self._stated.dual, self._stated.meaning
        n, scale, flags, sources = (
            self._stated.description.shape[0],
            float(answers.numbers["scale"][0]),
            answers.flags,
            dual._sources,
        )
        values, intercepts, tight = answers.values / scale, answers.intercepts[0], np.flatnonzero(flags & TIGHT)
        levels = dual.by_variable(intercepts) - intercepts.sum() / max(len(intercepts), 1)
        if answers.target_offset and not dual.all_grouped:
            levels = levels - answers.target_offset * (dual.group < 0)
        snapped = np.where(flags & AT_LOW, dual.low, np.where(flags & AT_HIGH, dual.high, answers.coef))
        alpha, beta, slack, classes = multipliers_of(
            dual, n, answers.coef, snapped, term_slack(dual, values, levels, scale)
        )
        values = values[:n] if self._stated.on_diagonal is None else values[:n] + self._stated.on_diagonal
        proofs = answers.proofs or proofs_when_asked(answers, self._own_rows, snapped, tight)
        own = tight if sources is None else tight[tight < sources.losses]
        return {
            "alpha": alpha,
            "beta": beta,
            "slack": slack,
            "dual_coef": frozen(answers.dual_coef[:n] / scale),
            "decision_values": frozen(values),
            "partition": Partition(*classes, proofs.exact),  # type: ignore[call-arg,arg-type]
            "position": None if meaning.signs is None else self._position(values, classes[-1], dual.rows[own]),
            "multipliers": () if sources is None else sources.multipliers(answers.coef / sources.gains),
            "pairs": meaning._pairs,
            "_is_unique": proofs.is_unique,
        }

    def _of_classes(self) -> dict[str, Any]:
        answers, layout = self._one, self._stated.dual._classes
        values, flags = answers.values.reshape(-1, layout.n_classes), answers.flags
        alpha, beta, slack, classes = class_multipliers(
            layout, answers.coef, flags & AT_LOW > 0, flags & AT_HIGH > 0, values
        )
        assert answers.proofs is not None
        return {
            "alpha": alpha,
            "beta": beta,
            "slack": slack,
            "dual_coef": frozen(answers.dual_coef.reshape(values.shape)),
            "decision_values": frozen(values),
            "partition": Partition(*classes, answers.proofs.exact),  # type: ignore[call-arg,arg-type]
            "position": None,
            "multipliers": (),
            "pairs": None,
            "_is_unique": answers.proofs.is_unique,
        }

    def _position(self, values: Vector, ignored: Index, tight_rows: Index) -> Position:
        record, meaning = self._one.numbers[0], self._stated.meaning
        margins, tolerance = np.asarray(meaning.signs) * values, record["tolerance"] / record["scale"]
        needed = 1.0 if meaning._margins is None else meaning._margins
        on = np.abs(margins - needed) <= tolerance
        if record["polished"] and not self._stated.dual.has_ridge and not record["degenerate"]:
            on &= np.bincount(ignored, minlength=len(on)) > 0
            on[tight_rows] = True
        wrong, beyond = margins < -min(tolerance, 0.5), margins > needed
        places = ~on & beyond, on, ~on & ~beyond & ~wrong, ~on & ~beyond & wrong
        return Position(*(frozen(np.flatnonzero(place)) for place in places))
