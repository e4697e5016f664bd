"""The tolerance that a solver is given, from one attempt to the next."""

import numpy as np

ATTEMPTS = 4
TIGHTEST = 1e-14  # no solver resolves less in float64
# One iteration can gain two digits or more, so the same answer shows a solver to be stuck only after this factor.
STRONGEST_FACTOR = 1e-4


class SolverTolerance:
    """`value` starts as the gap that is wanted. The caller sets `repeated` when an attempt gives the same answer."""

    def __init__(self, wanted: float) -> None:
        self.value, self.repeated = wanted, False
        self._wanted, self._factor = wanted, 1.0

    @property
    def is_spent(self) -> bool:
        """Whether a tighter one would change nothing."""
        return self.value <= TIGHTEST or (self.repeated and self._factor == STRONGEST_FACTOR)

    def tighten(self, gap: float) -> None:
        """After attempts that left this gap."""
        if self.repeated:
            self._factor = STRONGEST_FACTOR
        else:
            self._factor = float(np.clip(self._wanted / gap / 10, STRONGEST_FACTOR, 0.1))
        self.value = max(self.value * self._factor, TIGHTEST)
