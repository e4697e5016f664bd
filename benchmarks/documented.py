"""The two solvers of docs/competitors.md, exactly as that page has them."""

import re
from pathlib import Path

_page = (Path(__file__).parents[1] / "docs" / "competitors.md").read_text("utf-8")
exec(re.search(r"^```python\n(.*?)^```", _page, re.MULTILINE | re.DOTALL)[1])
