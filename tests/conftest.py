import gc
import os
import signal

from hypothesis import HealthCheck, settings

# The workers inherit this. They already fill the cores, on which BLAS's own threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell's background job ignores Ctrl-C, as would its children, and the tests that send it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("local", deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("seeded", settings.get_profile("local"), derandomize=True, database=None)
settings.load_profile("seeded" if os.environ.get("CI") else "local")


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.name not in ("test_cluster.py", "test_campaign.py"))


def pytest_collection_finish():
    """Or every full collection of garbage would visit thousands of tests and their data."""
    gc.collect()
    gc.freeze()
