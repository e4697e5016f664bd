"""`svmqp backends`: the solvers that are installed, and the forms that each takes."""

from typing import Any

from svmqp.cli import options
from svmqp.cli.output import print_json, print_table, say, working
from svmqp.problems import SoftMargin


def backends(as_json: options.Json = False) -> None:
    """List the solvers that --backend takes."""
    from svmqp.backends import backend_names

    with working("Loading the solvers"):
        found = [_probe(name) for name in backend_names()]
    if as_json:
        print_json(found)
        return
    rows = ([entry["backend"], entry["error"] or ", ".join(entry["forms"])] for entry in found)
    print_table(("backend", "forms"), rows, text_columns=2)
    say("\nauto, the default, chooses by the problem's shape. cvxpy and scipy alone choose one of their solvers.")
    say("working-set:NAME takes large problems a piece at a time, with any backend inside.")


def _probe(name: str) -> dict[str, Any]:
    """Ask the backend itself, about a problem of two rows."""
    from svmqp.backends import get_backend
    from svmqp.formulations import Dual, Primal

    problem = SoftMargin([[0.0], [1.0]], [-1, 1])
    qps = {"primal": Primal(problem).qp, "dual": Dual(problem).qp}
    try:
        backend = get_backend(name)
        return {"backend": name, "forms": [form for form, qp in qps.items() if not backend.rejects(qp)], "error": None}
    except Exception as error:  # another package's backend must not hide the rest
        return {"backend": name, "forms": [], "error": f"does not load: {error!r}"}
