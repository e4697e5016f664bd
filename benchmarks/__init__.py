"""The measurements of docs/performance.md and docs/study.md."""
