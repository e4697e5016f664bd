"""`svm-train`, `svm-predict` and `svm-scale`: LIBSVM's commands, with its flags, defaults, files and result lines."""

from typing import Annotated

from typer import Argument

# LIBSVM's flags are read in its own way: -h is not help, and -w1 carries a label.
SETTINGS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
Words = Annotated[list[str] | None, Argument(metavar="[FLAGS] FILES", show_default=False)]


def svm_train(words: Words = None) -> None:
    """LIBSVM's svm-train, certified: [FLAGS] TRAINING_FILE [MODEL_FILE]

    \b
    -s  0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR  [0]
    -t  0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed  [2]
    -d  degree [3]    -g  gamma [1 / features]    -r  coef0 [0]
    -c  C [1]         -n  nu [0.5]                -p  the tube's epsilon [0.1]
    -wi the factor on C for the class i, in C-SVC  [1]
    -b  1 fits probabilities too  [0]
    -v  cross-validate on so many folds, and write no model
    -e  the relative duality gap to prove, if it is below 1e-6
    -q  print nothing but warnings and the result of -v
    -m and -h are accepted, and have no effect.
    """
    from svmqp.cli.libsvm.training import run

    run(words or [])


def svm_predict(words: Words = None) -> None:
    """LIBSVM's svm-predict: [FLAGS] TEST_FILE MODEL_FILE OUTPUT_FILE

    \b
    -b  1 writes probabilities too  [0]
    -q  print nothing
    """
    from svmqp.cli.libsvm.prediction import run

    run(words or [])


def svm_scale(words: Words = None) -> None:
    """LIBSVM's svm-scale: [FLAGS] DATA_FILE

    \b
    -l, -u  the limits of each feature  [-1, 1]
    -y LOWER UPPER  those of the labels, which otherwise stay
    -s FILE  save the ranges
    -r FILE  use saved ranges
    """
    from svmqp.cli.libsvm.scaling import run

    run(words or [])
