"""scikit-learn's own tests of its SVMs, with our estimators in place of its: python benchmarks/sklearn_tests.py

It prints the count that pass, and each test that fails with its first error.
"""

import sys
from collections import Counter

import pytest
import sklearn.svm

from svmqp import estimators


class Tally:
    def __init__(self):
        self.outcomes, self.failures = Counter(), {}

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.outcome] += 1
        if report.failed:
            cases = self.failures.setdefault(report.nodeid.rpartition("/")[2].partition("[")[0], [])
            cases.append(" ".join(report.longrepr.reprcrash.message.split())[:150])


def main():
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"):
        setattr(sklearn.svm, name, getattr(estimators, name))
    modules, tally = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"], Tally()
    pytest.main(
        [
            "-c",
            "/dev/null",
            "-p",
            "no:cacheprovider",
            "-qq",
            "--tb=no",
            "-rN",
            "--disable-warnings",
            "--pyargs",
            *modules,
            *sys.argv[1:],
        ],
        [tally],
    )
    for test, cases in tally.failures.items():
        for message, count in Counter(cases).items():
            print(f"{count} × {test}: {message}")
    print(dict(tally.outcomes))


if __name__ == "__main__":
    main()
