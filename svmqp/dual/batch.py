"""Many small duals on one table of terms, in the plain arrays that compiled code takes."""

from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import Array, Index
from svmqp.dual.duplicates import first_duplicates
from svmqp.dual.presolve import Presolved

MOST_GROUPS = 2

TERM = np.dtype(
    [
        ("row", np.intp),  # of the Gram matrix
        ("group", np.intp),
        ("leader", np.intp),  # the first term that differs from this one only in its bounds
        ("linear", float),
        ("linear_error", float),
        ("low", float),
        ("high", float),
        ("ridge", float),
        ("magnitude", float),  # m and e of its row: |K_ij| ≤ m_i·m_j, and K_ij errs by u·e_i·e_j at most
        ("error", float),
    ]
)
RESULT = np.dtype(
    [
        ("certified", bool),
        ("iterations", np.int32),
        ("intercepts", float, MOST_GROUPS),
        ("intervals", float, (MOST_GROUPS, 2)),
        ("objective", float),
        ("upper", float),
        ("lower", float),
        ("gap", float),
        ("w_error", float),
        ("square", float),  # ‖w‖²
        ("error", float),  # no score errs by more than this times its row's magnitude, for the stored w or Σc·φ
        ("typical_error", float),  # in the same unit
        ("distance", float),  # between those two vectors
    ]
)


@dataclass(frozen=True, eq=False)
class DualBatch:
    """Dual k has `totals[k]`, and for each (first, count, place) of `spans[k]` that run of `terms`.

    The coefficients and scores of a run lie from `place` on, in arrays of `length` values for the whole batch.
    """

    terms: Array
    spans: Array
    totals: Array
    length: int

    @classmethod
    def single(cls, presolved: Presolved, rows: Index) -> "DualBatch":
        size, has_repeats = presolved.stated.size, rows.max() + 1 < presolved.workspace.X.shape[0]
        return cls(
            term_table(presolved, rows, has_repeats),
            np.array([[[0, size, 0]]]),
            presolved.dual.totals[None].copy(),
            size,
        )

    @property
    def sizes(self) -> Index:
        return self.spans[:, :, 1].sum(axis=1)

    def rows(self, k: int) -> list[Index]:
        """Those of each run of dual k."""
        return [self.terms["row"][first : first + count].copy() for first, count, _ in self.spans[k]]


def fits_batch(presolved: Presolved) -> bool:
    """A batch scores only the rows that have a term, so each needs one."""
    stated, n = presolved.stated, presolved.workspace.X.shape[0]
    is_covered = presolved.one_term_a_row or bool(np.bincount(stated.rows, minlength=n).all())
    return is_covered and len(stated.totals) <= MOST_GROUPS and not (presolved.has_constraints or stated.has_offsets)


def term_table(presolved: Presolved, rows: Index, has_repeats: bool, runs: Index | None = None) -> Array:
    """The stated terms, on these `rows` of a Gram matrix. Those that take no part stay, so that they get a score.

    `runs` numbers the run of each term, outside which it has no duplicates.
    """
    dual, used, terms = presolved.dual, presolved.used, np.zeros(len(rows), TERM)
    terms["row"], terms["group"], terms["leader"] = rows, presolved.stated.group, np.arange(len(rows))
    for name in ("linear", "low", "high", "ridge"):
        terms[name][used] = getattr(dual, name)
    terms["linear_error"][used] = presolved.linear_error
    if has_repeats and not dual.has_ridge:  # a ridge shares c out by itself
        on_gram = replace(dual, rows=rows[used], group=dual.group if runs is None else runs[used])
        if (first := first_duplicates(on_gram)) is not None:
            terms["leader"][used] = terms["leader"][used][first]
    return terms
