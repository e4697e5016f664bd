"""The lines of a solution's summary."""

import math
from typing import Any

import numpy as np

SHOWN = 8  # features of w, and classes
NOISE = 1e-12  # of the largest f: a value that is printed as 0
FEW_ROWS = 20  # up to so many are listed


def report(solution: Any, is_unique: bool | None) -> list[tuple[str, str]]:
    """A name and a text for each line. `is_unique` is None if that is not known."""
    if not hasattr(solution, "run"):
        return [
            ("status", f"{solution.status}, gap {solution.certificate.gap:.1e}"),
            ("objective", f"{solution.objective:.10g}"),
        ]
    certificate, run, parts, (low, high) = solution.certificate, solution.run, solution.partition, solution.b_interval
    method = f" ({run.method})" if run.method else ""
    steps = "" if run.iterations is None else f" after {run.iterations} iterations"
    claim = f", which claimed {run.claim!r}" if run.claim else ""
    gaps = f"gap {certificate.gap:.1e} ({run.certificate.gap:.1e} at the solver's own point)"
    others = "" if math.isclose(low, high, abs_tol=1e-9) else f", any in [{low:.8g}, {high:.8g}]"
    lines = [
        ("status", f"{solution.status}, {gaps}"),
        ("solver", f"{run.backend}{method} on the {run.form}{claim}{steps}"),
        ("objective", f"{solution.objective:.10g}, optimum in [{certificate.dual:.12g}, {certificate.primal:.12g}]"),
        ("b", f"{solution.b:.8g}{others}"),
    ]
    if solution.w is not None:
        for place, w in enumerate(np.atleast_2d(solution.w)[:SHOWN]):
            lines.append(("w" * (not place), " ".join(f"{value:.6g}" for value in w[:SHOWN]) + " …" * (len(w) > SHOWN)))
    levels = {"margin": solution.margin, "rho": solution.rho, "epsilon": solution.epsilon}
    lines += [(name, f"{value:.6g}") for name, value in levels.items() if value is not None]
    counts = f"{len(parts.zero)} zero, {len(parts.free)} free, {len(parts.bound)} bound"
    counts += f", {len(parts.ignored)} ignored" if len(parts.ignored) else ""
    lines.append(("alpha", f"{counts} ({'exact' if parts.exact else 'estimated, not proven'})"))
    if is_unique is False:
        lines.append(("", "alpha is not unique: other optima have the same w, and may have other counts"))
    if solution.position is not None:
        places = (f"{len(rows)} {name.replace('_', ' ')}" for name, rows in vars(solution.position).items())
        lines.append(("rows", ", ".join(places)))
    if certificate.defect:
        allowed = f"semidefinite only to rounding: the bounds allow for an eigenvalue of {-certificate.defect:.1e}"
        lines.append(("kernel", allowed))
    worst = max(certificate.kkt, key=certificate.kkt.__getitem__)
    lines.append(("KKT", f"largest residual {certificate.kkt[worst]:.1e} ({worst})"))
    lines += [("broken" * (not place), fault) for place, fault in enumerate(solution._details.faults)]
    lines.append(("seconds", ", ".join(f"{phase} {seconds:.3g}" for phase, seconds in run.seconds.items())))
    return lines


def listed_rows(solution: Any) -> list[list[str]]:
    """Headings, and the cells of each row. Nothing unless the rows are few, and each has one α."""
    if not hasattr(solution, "run") or not solution._details.is_by_row or solution.pairs is not None:
        return []
    f, n = solution.decision_values, len(solution.alpha)
    if n > FEW_ROWS or not f.shape == solution.alpha.shape == (n,):
        return []
    classes = {row: name for name in ("zero", "free", "bound", "ignored") for row in getattr(solution.partition, name)}
    if solution.position is not None:
        f = np.where(np.isin(np.arange(n), solution.position.misclassified), -1, 1) * np.abs(f)
    noise = NOISE * np.abs(f).max()

    def text(value: float) -> str:
        return "0" if abs(value) <= noise else f"{value:.6g}"

    cells = [[str(i), f"{solution.alpha[i]:.6g}", classes[i], text(f[i]), text(solution.slack[i])] for i in range(n)]
    return [["row", "alpha", "class", "f" if solution.position is None else "y*f", "slack"], *cells]
