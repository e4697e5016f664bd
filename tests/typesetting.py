"""Runs pdflatex, where it is installed."""

import re
import shutil
import subprocess

import pytest


def complaints(folder, pieces, preamble="", size=10):
    """When the pieces are set in a plain article."""
    body = "\n\n\\bigskip\n".join(pieces)
    document = f"\\documentclass[{size}pt]{{article}}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (folder / "paper.tex").write_text(document, encoding="utf-8")
    return complaints_about(folder, "paper")


def complaints_about(folder, name):
    """Errors, overfull boxes, floats that are too large and missing characters."""
    pdflatex = shutil.which("pdflatex") or pytest.skip("needs pdflatex, with booktabs")
    subprocess.run([pdflatex, "-interaction=nonstopmode", "-no-shell-escape", name], cwd=folder, capture_output=True)
    log = (folder / f"{name}.log").read_text(errors="replace")
    assert "Output written" in log
    return re.findall(r"^(?:!|Overfull|Missing character|LaTeX Warning: Float too large).*", log, re.MULTILINE)
