"""Pickles. A new one has a version, and names a type that users cannot import by a tag. Older ones are upgraded here.

To change what a type stores, raise `VERSION` and add the step to `upgrading.py`. tests/releases has the samples.
"""

import functools
import pickle
from importlib import import_module
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")

VERSION = 1
# The module of each type that is stored by its name alone. Moving one changes this table, and no pickle.
HOMES = {
    "postprocess.proofs.exactness": ("ClassProof",),
    "postprocess.reading": ("Solutions",),
    "postprocess.proofs.uniqueness": ("TightRows",),
    "dual.multiclass": ("ClassDual", "ClassLayout"),
    "dual.problem": ("DualProblem",),
    "dual.sources": ("ConstraintTerms", "OpenDual", "Sources"),
    "dual.statement": ("Description", "Interpretation", "Statements"),
    "gram.functionals": ("Functionals",),
    "errors": ("Witness",),
    "formulations.base": ("Estimate",),
    "kernels.base": ("Combination",),
    "results.models.all_in_one": ("AllInOne",),
    "results.models.encoding": ("Encoding",),
    "results.models.model": ("Model", "Plane"),
    "results.models.multiclass": ("OneAgainstOne",),
    "results.models.predictor": ("Predictor", "Verdict"),
    "results.models.scaling": ("Scaling",),
    "problems.constraints": ("Constraint",),
    "problems.lineage": ("Lineage",),
    "problems.pairs": ("RankedPairs",),
    "qp.matrices": ("_Transposed",),
    "results.answers": ("Answers", "Origin", "Proofs", "Stated"),
    "results.kept": ("KeptRows",),
    "results.solution": (
        "Certificate",
        "Details",
        "Interval",
        "Partition",
        "Position",
        "Run",
        "Solution",
        "TracePoint",
    ),
    "results.solved": ("Part", "Solved"),
    "results.summaries": ("Summaries",),
    "sensitivity.events": ("Event",),
    "sensitivity.legs": ("Leg",),
}
_MODULES = {name: f"svmqp.{home}" for home, names in HOMES.items() for name in names}


def tagged(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name)


def new(name: str, *values: Any) -> Any:
    """What a pickle calls. Only a tuple has values here."""
    kind = tagged(name)
    return kind.__new__(kind, *values)


def stored_tuple(kind: type[T]) -> type[T]:
    """For a named tuple, which can have no other base."""
    kind.__reduce_ex__ = lambda self, protocol: (new, (kind.__name__, *self))  # type: ignore[method-assign,misc]
    return kind


class Stored:
    """Pickles its `_state`, less what it has cached, with its vectors packed and nothing rounded.

    Dense matrices stay as they are unless `_packs_matrices`, so that one which several objects share is stored once.
    """

    _packs_matrices: ClassVar[bool] = False

    def _state(self) -> dict[str, Any]:
        return vars(self)

    def __getstate__(self) -> dict[str, Any]:
        from svmqp._stored.packing import packed  # `import svmqp` loads this file, and must not load SciPy

        state = self._state()
        kept = (name for name in state if not isinstance(getattr(type(self), name, None), functools.cached_property))
        return {name: packed(state[name], self._packs_matrices) for name in kept} | {"_version": VERSION}

    def __reduce_ex__(self, protocol: Any) -> Any:
        if _MODULES.get(type(self).__name__) == type(self).__module__:
            return new, (type(self).__name__,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from svmqp._stored.packing import unpacked

        state = unpacked(state)
        if (version := state.pop("_version", 0)) > VERSION:
            raise pickle.UnpicklingError(
                f"This {type(self).__name__} was pickled by a later svmqp. Upgrade to open it."
            )
        if version < VERSION:
            state = import_module("svmqp._stored.upgrading").upgraded(self, state)
        self._restore(state)

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
