from typing import Protocol, overload

from svmqp.arrays import Array, Index, PerDual, Vector

WIDTHS: tuple[str, ...]
WIDTH: str
PANEL: int
TILE_ROWS: int
PADDING: int
STORED_RUN: int
MOST_GROUPS: int

def widest() -> str: ...

# Records, which are read by the names of their fields: casters.hpp

class Duals(Protocol):
    @property
    def starts(self) -> Index: ...

class Formula(Protocol):
    @property
    def expands(self) -> bool: ...

class Weights(Protocol):
    @property
    def scores(self) -> Array: ...

class Inexactness(Protocol):
    @property
    def defect(self) -> Vector: ...

# rows.hpp

class Rows:
    @overload
    def __init__(self, X: Array, /) -> None: ...
    @overload
    def __init__(self, values: Vector, features: Array, starts: Index, width: int, /) -> None: ...

def number_rows(X: Rows, firsts: Index, sets: Index, /) -> int: ...
def add_moments(X: Rows, shares: Vector, origin: Vector, squared: bool, out: Vector, /) -> None: ...
def compress(X: Array, values: Vector, features: Array, starts: Index, /) -> None: ...
def distances(A: Rows, B: Rows, squared: bool, out: Array, /) -> None: ...
def combinations(Z: Rows, rows: Index, starts: Index, coef: Vector, w: Array, sizes: Array, /) -> None: ...
def projections(Z: Rows, rows: Index, starts: Index, w: Array, scores: Vector, sizes: Vector, /) -> None: ...
def inverted_products(Z: Rows, rows: Index, index: Rows, out: Array, /) -> None: ...

# order.hpp, sweeps.hpp and stored.hpp

def compact_order(X: Rows, order: Index, /) -> None: ...

class KeptPanels:
    def __init__(self, B: Rows, cols: Index, formula: Formula, /) -> None: ...
    def matrix(self, A: Rows, out: Array, /) -> None: ...

def kernel_block(A: Rows, B: Rows, formula: Formula, rows: Index, cols: Index, out: Array, /) -> None: ...
def kernel_product(
    A: Rows,
    B: Rows,
    formula: Formula,
    rows: Index,
    cols: Index,
    coef: Vector,
    in_float32: bool,
    cutoff: float,
    out: Vector,
    row_coef: Vector,
    col_sums: Vector,
    /,
) -> tuple[int, int]: ...
def kernel_products(X: Rows, formula: Formula, rows: Index, starts: Index, coef: Vector, out: Vector, /) -> None: ...
def decay(exponents: Array, /) -> None: ...
def stored_product(K: Array, rows: Index, cols: Index, coef: Vector, out: Vector, /) -> None: ...
def stored_products(K: Array, rows: Index, starts: Index, coef: Vector, out: Vector, /) -> None: ...

# rounding.hpp, terms.hpp, feasibility.hpp, intercepts.hpp and duplicates.hpp

def block_sums(terms: Array, starts: Index, sums: Array, errors: Array, /) -> None: ...
def duality_gap(dual: Duals, coef: Vector, residual: Vector, /) -> float: ...
def slackness(dual: Duals, coef: Vector, residual: Vector, reach: float, /) -> float: ...
def make_feasible(duals: Duals, spread: bool, coef: Vector, /) -> None: ...
def best_intercepts(duals: Duals, values: Vector, intervals: Array, /) -> None: ...
def number_duplicates(dual: Duals, rows: Index, places: Index, /) -> int: ...
def merge_duplicates(
    dual: Duals, places: Index, low: Vector, high: Vector, ridge: Vector, shares: Vector, /
) -> None: ...
def split_duplicates(
    dual: Duals, merged: Duals, places: Index, shares: Vector, coef: Vector, out: Vector, /
) -> None: ...

# smo.hpp, small.hpp, linear.hpp and exchanges.hpp

def smo(
    H: Array,
    gradient: Vector,
    down: Vector,
    up: Vector,
    group_starts: Index,
    accuracy: float,
    most: int,
    step: Vector,
    /,
) -> int: ...
def small_room(size: int, /) -> int: ...
def solve_small(
    source: Array | tuple[Rows, Formula],
    duals: Duals,
    chosen: Index,
    rows: Index,
    has_repeats: bool,
    diagonal: Vector,
    magnitudes: Vector,
    room: Vector,
    coef: Vector,
    scores: Vector,
    exact: Array,
    iterations: Index,
    /,
) -> int: ...
def design_times(Z: Rows, rows: Index, slots: Index, x: Vector, out: Vector, /) -> None: ...
def design_combine(Z: Rows, rows: Index, slots: Index, coef: Vector, out: Vector, /) -> None: ...
def design_gather(Z: Rows, rows: Index, slots: Index, gains: Vector, out: Array, /) -> None: ...
def design_squares(Z: Rows, rows: Index, slots: Index, weights: Vector, H: Array, /) -> None: ...
def coordinate_descent(
    Z: Rows, rows: Index, slots: Index, terms: Array, x: Vector, excess: Vector, penalty: Vector, count: int, /
) -> None: ...
def step_length(
    q: Vector, rates: Vector, low: Vector, high: Vector, u: Vector, slope: float, curvature: float, accuracy: float, /
) -> float: ...
def mark_moving(q: Vector, rates: Vector, low: Vector, high: Vector, u: Vector, out: Array, /) -> None: ...
def advance(
    q: Vector, rates: Vector, low: Vector, high: Vector, u: Vector, t: float, free: Array, sums: Vector, /
) -> int: ...
def follow(
    dual: Duals,
    responses: Array,
    least_pivots: Vector,
    coef: Vector,
    residual: Vector,
    rates: Vector,
    is_basic: Array,
    columns: Array,
    leaving: Index,
    end: float,
    residual_noise: Vector,
    coef_noise: Vector,
    times: Vector,
    coefs: Array,
    /,
) -> int: ...

# objectives.hpp, conditions.hpp and clearance.hpp

def upper_bounds(
    duals: Duals,
    w: Weights,
    intercepts: Array,
    stated: Inexactness,
    offset_error: PerDual,
    is_divided: bool,
    is_feasible: bool,
    residuals: Array,
    errors: Vector,
    objectives: Array,
    uppers: Array,
    /,
) -> None: ...
def lower_bounds(
    duals: Duals, implied: Weights, magnitudes: Vector, stated: Inexactness, lowers: Array, objectives: Array, /
) -> None: ...
def infeasibility(dual: Duals, coef: Vector, /) -> list[float]: ...
def relative_gaps(lowers: PerDual, uppers: PerDual, floor: float, gaps: Array, /) -> None: ...
def relative_w_errors(lowers: PerDual, uppers: PerDual, squares: PerDual, errors: Array, /) -> None: ...
def kkt_residuals(duals: Duals, coef: Vector, residuals: Vector, objectives: PerDual, out: Array, /) -> None: ...
def tight_terms(
    duals: Duals, coef: Vector, residuals: Vector, noises: Vector, exact: bool, tight: Array, tolerances: Array, /
) -> None: ...
def clearances(
    duals: Duals,
    coef: Vector,
    scores: Vector,
    errors: Vector,
    intercepts: Array,
    linear_error: Vector | float,
    magnitudes: Vector,
    tight: Array,
    out: Array,
    /,
) -> None: ...

# lasso.hpp

def lasso_passes(
    M: Rows,
    is_hessian: bool,
    own: Vector,
    curvatures: Vector,
    l1: Vector,
    lb: Vector,
    ub: Vector,
    slopes: Vector,
    x: Vector,
    u: Vector,
    count: int,
    /,
) -> None: ...

# classes.hpp

def class_steps(
    own: Index, caps: Vector, rates: Vector, is_shared: bool, alpha: Array, h: Array, out: Array, /
) -> None: ...
def feature_passes(
    own: Index,
    caps: Vector,
    rates: Vector,
    is_shared: bool,
    alpha: Array,
    Z: Rows,
    live: Array,
    W: Array,
    count: int,
    /,
) -> None: ...
def kernel_passes(
    own: Index,
    caps: Vector,
    rates: Vector,
    is_shared: bool,
    alpha: Array,
    K: Array,
    unit: float,
    F: Array,
    enough: float,
    steps: int,
    /,
) -> int: ...
def class_step_length(
    own: Index,
    caps: Vector,
    rates: Vector,
    is_shared: bool,
    alpha: Array,
    now: Array,
    h: Array,
    U: Array,
    slope: float,
    curvature: float,
    accuracy: float,
    /,
) -> float: ...
