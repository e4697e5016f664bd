"""Rules of the source that import-linter cannot state."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import svmqp
from svmqp.kernels import __all__ as kernels

ROOT = Path(svmqp.__file__).parent
TREES = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}
KERNEL_CLASSES = {*kernels, "Radial"} - {"Kernel"}


def test_no_class_name_is_used_twice():
    names = Counter(node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_module_imports_itself_by_any_route():
    """Import-linter compares siblings, which leaves out a circle through a package's own `__init__`."""
    graph = grimp.build_graph("svmqp", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(TREES)


def asks_for_a_kernel_class(node):
    is_test = isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("isinstance", "issubclass")
    if not (is_test or isinstance(node, ast.Compare | ast.MatchClass)):
        return False
    return any(getattr(inner, "id", None) in KERNEL_CLASSES for inner in ast.walk(node))


def test_only_the_kernels_and_libsvm_ask_which_class_a_kernel_is():
    askers = {name for name, tree in TREES.items() if any(map(asks_for_a_kernel_class, ast.walk(tree)))}
    assert {name for name in askers if not name.startswith("kernels/") and "libsvm" not in name} == set()
