"""Fuzzes a parser with atheris: python benchmarks/fuzz.py TARGET [SECONDS] [libFuzzer's flags]

The targets are table, libsvm, model, ranges and liblinear. Each input must end in a result or an InvalidProblemError,
within 10 seconds and 2 GB. One that does not is written to the current folder, and the exit status is not 0.
"""

import contextlib
import io
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["svmqp"]):
    from svmqp import InvalidProblemError, limits
    from svmqp.cli.libsvm import scaling
    from svmqp.io import load_data, load_model
    from svmqp.io.data import Trained, delimited, load_libsvm
    from svmqp.results.models.encoding import Encoding

FILES = Path(__file__).resolve().parents[1] / "tests" / "cli" / "files"
SCRATCH = tempfile.TemporaryDirectory()
PATH = Path(SCRATCH.name) / "input"
CATEGORIES = Encoding((None, ("007", "clay", "True")), np.zeros(2), (1,))
READINGS = [
    {},
    {"categorical": "auto", "impute": True},
    {"skip_missing": True, "numeric_label": True, "weights": 1},
    {"categorical": 1, "look_alikes": "merge", "group": 2, "header": False},
    {"trained": Trained(2, classes=np.array(["elm", "oak"]), encoding=CATEGORIES)},
    {"trained": Trained(2, ("length", "width"), "label", np.array([1, 2])), "skip_missing": True},
    {"labelled": False, "decimal": ","},
]
LINEAR = "solver_type {}\nnr_class {}\n{}nr_feature 2\nbias {}\nw\n{}\n"
SEEDS = {
    "table": ["*.csv", "*.txt", "*.arff"],
    "libsvm": ["*.libsvm", "gram.t*", "scale.t*"],
    "model": ["*.model"],
    "ranges": ["*.range"],
    "liblinear": [],
}
WRITTEN = {
    "libsvm": ["1 qid:3 1:2 # a\n-1 qid:4 0:1e3\n"],
    "model": [
        "svm_type one_class\nkernel_type polynomial\ndegree 2\ngamma 1\ncoef0 0\nnr_class 2\ntotal_sv 1\nrho 1\n"
        "prob_density_marks -5 -4 -3 -2 -1 1 2 3 4 5\nSV\n1 1:2\n"
    ],
    "ranges": ["y\n0 1\n2 5\nx\n-1 1\n0 0 3\n"],
    "liblinear": [
        LINEAR.format("L2R_LR", 2, "label 1 -1\n", 1, "1\n2\n3"),
        LINEAR.format("MCSVM_CS", 3, "label 1 2 3\n", -1, "1 2 3\n4 5 6"),
        LINEAR.format("ONECLASS_SVM", 2, "rho 1\n", -1, "1\n2"),
    ],
}


def table(content):
    delimited.BLOCK, delimited.BLOCK_A_COLUMN, delimited.LAST_BLOCK = 300, 0, 32  # so that pandas gets some too
    load_data(PATH, **READINGS[len(content) % len(READINGS)])


def libsvm(content):
    trained = [None, None, Trained(3, first_index=1), Trained(3), Trained(3, takes_gram=True)][len(content) % 5]
    with contextlib.suppress(InvalidProblemError):
        load_data(PATH, trained=trained)
    load_libsvm(str(PATH), trained, precomputed=len(content) % 5 == 1)


def model(content):
    """What loads must also predict."""
    predictor = load_model(PATH)
    if predictor.n_features < 1000:
        rows = np.ones((2, predictor.n_features))
        predictor.predict(rows)
        predictor.predict_proba(rows)


def ranges(content):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        scaling.run(["-r", str(PATH), str(FILES / "scale.test")])


def main(target, seconds="600", *flags):
    def attempt(content):
        PATH.write_bytes(content)
        with contextlib.suppress(InvalidProblemError), limits(memory=2**28):
            {"table": table, "libsvm": libsvm, "model": model, "ranges": ranges, "liblinear": model}[target](content)

    corpus = Path(SCRATCH.name) / "corpus"
    corpus.mkdir()
    seeds = [path.read_bytes() for pattern in SEEDS[target] for path in FILES.glob(pattern)]
    for number, seed in enumerate(seeds + [text.encode() for text in WRITTEN.get(target, ())]):
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("ignore")
    caps = f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", "-max_len=2048"
    atheris.Setup([sys.argv[0], *caps, *flags, str(corpus)], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
