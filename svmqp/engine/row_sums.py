"""A weighted sum of some rows of a large stored matrix, at the speed of memory."""

from svmqp.arrays import Array, Index, Vector
from svmqp.compiling import compiled


@compiled()
def add_rows(K: Array, rows: Index, coef: Vector, out: Vector) -> None:
    """out = Σ coef·K[row]. Four rows at a time keep as many streams in flight."""
    whole = len(rows) - len(rows) % 4
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(0, whole, 4):
        first, second, third, fourth = K[rows[k]], K[rows[k + 1]], K[rows[k + 2]], K[rows[k + 3]]
        a, b, c, d = coef[k], coef[k + 1], coef[k + 2], coef[k + 3]
        for i in range(len(out)):
            out[i] += a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
    for k in range(whole, len(rows)):
        line, factor = K[rows[k]], coef[k]
        for i in range(len(out)):
            out[i] += factor * line[i]
