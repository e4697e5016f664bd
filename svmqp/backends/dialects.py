"""Each QP solver's names for its settings, whether cvxpy or qpsolvers calls it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from svmqp.solvers.control import Control

FINEST = 1e-13  # a residual that float64 can still reach
NEVER = 1e-300  # a tolerance that nothing meets; some solvers refuse 0
RESIDUALS = {"eps_abs": 0.01, "eps_rel": 0.01}
LEAST_SECONDS = 1e-6  # 0 means no limit to some solvers
MOST_SECONDS = 1e9  # thirty years; more could overflow a solver's own clock


@dataclass(frozen=True)
class Dialect:
    """A solver's names for the settings. Each tolerance is the given share of tol."""

    tolerances: Mapping[str, float] = field(default_factory=dict)
    iterations: str | None = None
    most_iterations: int = 0
    seconds: str | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    took_interrupt: Callable[[Any], bool] = lambda raw: False  # whether it kept a Ctrl-C for itself, from its answer
    caps_all: bool = True  # whether its cap covers every iteration that it counts

    def settings(self, control: Control, options: Mapping[str, Any]) -> dict[str, Any]:
        settings: dict[str, Any] = {key: max(share * control.tol, FINEST) for key, share in self.tolerances.items()}
        settings |= {**self.fixed, **options}
        if self.iterations and control.max_iter is not None:
            settings[self.iterations] = max(int(control.max_iter), 1)
        elif self.iterations:
            settings.setdefault(self.iterations, self.most_iterations)
        if self.seconds and math.isfinite(control.time_left()):
            settings[self.seconds] = min(max(control.time_left(), LEAST_SECONDS), MOST_SECONDS)
        return settings


# A residual adds to the gap once for each row near the margin, so its share is smaller than that of a gap.
# Tests for infeasibility are off: separability is settled before a solve, and at a large C they fire falsely.
DIALECTS = {
    "clarabel": Dialect(
        {"tol_gap_abs": 1e-6, "tol_gap_rel": 0.1, "tol_feas": 0.01},
        "max_iter",
        200,
        "time_limit",
        # accept_unknown: hand back the last iterate of a run that stalls
        {"accept_unknown": True, "tol_infeas_rel": NEVER, "reduced_tol_infeas_rel": NEVER},
    ),
    "osqp": Dialect(
        RESIDUALS,
        "max_iter",
        50_000,
        "time_limit",
        {"eps_prim_inf": NEVER, "eps_dual_inf": NEVER},
        lambda raw: "interrupted" in raw.info.status,
    ),
    "scs": Dialect(
        RESIDUALS,
        "max_iters",
        50_000,
        "time_limit_secs",
        {"eps_infeas": NEVER},
        lambda raw: "interrupted" in raw["info"]["status"],
    ),
    "highs": Dialect({}, "qp_iteration_limit", 100_000, "time_limit", caps_all=False),
    "piqp": Dialect(
        {"eps_abs": 0.01, "eps_rel": 0.001, "eps_duality_gap_abs": 1e-6, "eps_duality_gap_rel": 0.1}, "max_iter", 250
    ),
    "daqp": Dialect({"primal_tol": 0.01}, "iter_limit", 100_000),
}
