"""Runs pdflatex, where it is installed."""

import re
import shutil
import subprocess

import pytest


def complaints(folder, pieces, preamble="", size=10):
    """Errors, overfull boxes and missing characters when the pieces are set in a plain article."""
    pdflatex = shutil.which("pdflatex") or pytest.skip("needs pdflatex, with booktabs")
    body = "\n\n\\bigskip\n".join(pieces)
    document = f"\\documentclass[{size}pt]{{article}}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (folder / "paper.tex").write_text(document, encoding="utf-8")
    subprocess.run(
        [pdflatex, "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"], cwd=folder, capture_output=True
    )
    log = (folder / "paper.log").read_text(errors="replace")
    assert "Output written" in log
    return re.findall(r"^(?:!|Overfull|Missing character).*", log, re.MULTILINE)
