"""The library's messages name Python's arguments. On the command line they are to name flags."""

import re

QUOTED = re.compile(r"""((?<!\w)'[^'\n]*'(?!\w)|"[^"\n]*")""")  # the user's own text, which stays as it is
# A name is an argument where a value, a demand or a verb of advice marks it as one.
ARGUMENT = r"(?<![\w./-])(?:(?<=each of ){0}s\b|{0}(?==|\[| must | names )|(?:(?<=[Rr]aise )|(?<=[Ll]ower )){0}\b)"
FLAGS = {
    "C": "-C",
    **{name: f"--{name}" for name in ("nu", "epsilon", "quantile", "delta", "gamma", "degree", "coef0", "tol")},
    **{name: f"--{name}" for name in ("repeats", "jobs", "weights")},
    **{name: f"--{name.replace('_', '-')}" for name in ("time_limit", "max_iter", "class_weight", "C_min", "C_max")},
    "n_jobs": "--jobs",
}
LIBSVM_FLAGS = {"C": "-c", "nu": "-n", "epsilon": "-p", "gamma": "-g", "degree": "-d", "coef0": "-r", "tol": "-e"}
PHRASES = {
    r", or pass this solution as start to go on": "",
    r"Try solve\(problem, start=this_solution\) with polishing on, or standardise the features": "Try --standardize",
    r"Solve with polishing on, or lower": "Lower",
    r" cv_results_\['max_gap'\] shows which\.": "",
    r"\(svmqp\.limits\)": "(--memory)",
    r"Fit it with probability=True": "Fit it with --probability",
    r"Use (a soft margin \(a finite C\)|SoftMargin)": "Use a finite -C",
    r"with intercept=False": "with --no-intercept",
    r"a kernel such as RBF": "a kernel such as rbf",
    r" If it is known to be, pass assume_psd=True.*": "",
    r" To fit it as it is, with no certificate.*": "",
    r"at least C_min": "at least --C-min",
    r"^exact_path": "path",
    r"\. Use solve_path": "",
    r"Each of seeds": "Each of --seeds",
}


def with_flags(message: str, is_libsvm: bool) -> str:
    for phrase, replacement in PHRASES.items():
        message = re.sub(phrase, replacement, message)
    parts = QUOTED.split(message)
    for name, flag in (LIBSVM_FLAGS if is_libsvm else FLAGS).items():
        parts[::2] = [re.sub(ARGUMENT.format(name), flag, part).replace(f"{flag}=", f"{flag} ") for part in parts[::2]]
    message = "".join(parts)
    return (
        message.replace("finite -C", "finite -c").replace("Try --standardize", "Try svm-scale")
        if is_libsvm
        else message
    )
