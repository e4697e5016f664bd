"""Read-only installs, containers, other systems and processes that end."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

import svmqp
from svmqp import SoftMargin, compare, container, resources
from tests.trust.support import MIB, UNCERTIFIED_IS_FINE, moons, python

pytestmark = UNCERTIFIED_IS_FINE


def test_the_default_backend_needs_no_writable_cache(tmp_path):
    package = tmp_path / "svmqp"
    shutil.copytree(Path(svmqp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # a file in the folder's place stops root too
    (home := tmp_path / "home").touch()
    code = """
        from sklearn.datasets import make_moons
        from svmqp import RBF, SoftMargin, solve
        print(solve(SoftMargin(*make_moons(600, noise=0.3, random_state=0), kernel=RBF(1))).status)
    """
    run = python(code, cwd=tmp_path, env=os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)})
    assert run.stdout.strip() == "optimal", run.stderr[-300:]


def test_the_study_package_imports_without_posix_modules():
    code = """
        import builtins
        real = builtins.__import__
        def as_on_windows(name, scope=None, *more, **named):
            ours = (scope or {}).get("__name__", "").startswith("svmqp")
            if ours and name in ("fcntl", "resource", "pwd", "grp", "termios"):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return real(name, scope, *more, **named)
        builtins.__import__ = as_on_windows
        from svmqp import Comparison
        import svmqp.study
    """
    run = python(code)
    assert run.returncode == 0, run.stderr[-300:]


def test_a_solve_works_in_a_thread_that_outlives_the_main_thread():
    code = """
        import threading
        from sklearn.datasets import make_moons
        from svmqp import RBF, SoftMargin, limits, solve
        def work():
            threading.main_thread().join()
            with limits(threads=2):
                print(solve(SoftMargin(*make_moons(2000, noise=0.3, random_state=0), kernel=RBF(1))).status)
        solve(SoftMargin(*make_moons(600, noise=0.3, random_state=0), kernel=RBF(1)))
        threading.Thread(target=work).start()
    """
    run = python(code)
    assert run.stdout.strip() == "optimal", run.stderr[-300:]


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (
            "0::/job/step",
            {"job/memory.max": "1073741824", "job/step/memory.max": "max", "job/step/cpu.max": "50000 100000"},
        ),
        (
            "4:memory:/docker/c\n2:cpu,cpuacct:/docker/c",
            {
                "memory/memory.limit_in_bytes": "1073741824",
                "cpu/cpu.cfs_quota_us": "50000",
                "cpu/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_defaults_follow_a_containers_limits(tmp_path, monkeypatch, memberships, files):
    for name, text in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(container, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(container, "HIERARCHIES", tmp_path)
    monkeypatch.setattr(resources, "memory_limit", container.memory_limit.__wrapped__)
    monkeypatch.setattr(resources, "cpu_limit", container.cpu_limit.__wrapped__)
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    assert (resources.memory_budget(), resources.thread_count()) == (512 * MIB, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_kill_while_saving_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "model.svmqp").write_text("earlier")
    code = """
        import os, signal
        from svmqp import SoftMargin, solve
        from svmqp.io import save_model
        os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
        save_model(solve(SoftMargin([[0], [1]], [0, 1])), "model.svmqp")
    """
    assert python(code, cwd=tmp_path).returncode == -signal.SIGKILL
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.svmqp": "earlier"}


def test_a_run_that_is_killed_leaves_no_temporary_files(tmp_path):
    class Untidy:
        name = "untidy"

        def rejects(self, qp):
            return None

        def solve(self, qp, control):
            import tempfile

            (tmp_path / "note").write_text(tempfile.mkstemp()[1])
            os.kill(os.getpid(), signal.SIGKILL)

    compare(SoftMargin(*moons(20)), Untidy(), forms="dual")
    assert not Path((tmp_path / "note").read_text()).exists()
