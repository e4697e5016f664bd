"""Problems that svmqp does not have."""

import numpy as np

from svmqp import DualProblem, Interpretation, Linear, Problem, SoftMargin


class Quantile(Problem):
    """A regression with no tube. The quantile `nu` may be one for each row."""

    def __init__(self, X, y, *, nu=0.7):
        super().__init__(X, Linear(), y=y, nu=nu)

    def dual(self):
        return DualProblem(np.arange(len(self.y)), linear=-self.y, low=self.nu - 1, high=self.nu, totals=[0])


class Ball(Problem):
    classes = np.array([-1, 1])

    def dual(self):
        return DualProblem(
            np.arange(len(self.X)), linear=-self.kernel.diagonal(self.X) / 2, low=0, high=0.1, totals=[1]
        )

    def interpret(self, intercepts, w_squared):
        return Interpretation(margin_scale=0.5, diagonal=-1)


class Wide(SoftMargin):
    def dual(self):
        base = SoftMargin.dual(self)
        return DualProblem(base.rows, 2 * base.linear, base.low, base.high, totals=base.totals)


class Halved(SoftMargin):
    """Its dual is the soft margin's, and its f is not."""

    def interpret(self, intercepts, w_squared):
        return Interpretation(margin_scale=2.0, signs=self.signs)
