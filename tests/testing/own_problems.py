"""Problems that svmqp does not have."""

import numpy as np

from svmqp import DualProblem, Interpretation, Linear, Problem, SoftMargin


class Quantile(Problem):
    """A regression with no tube. C may be one for each row."""

    def __init__(self, X, y, *, C=1.0):
        super().__init__(X, Linear(), y=y, C=C)

    def dual(self):
        return DualProblem(np.arange(len(self.y)), linear=-self.y, low=-0.3 * self.C, high=0.7 * self.C, totals=[0])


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
