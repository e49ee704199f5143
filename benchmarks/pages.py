"""Runs the code in a page of the manual."""

import re
from typing import Any

from models import ROOT


def blocks_of(page: str, language: str) -> list[str]:
    """Each is padded to its own line numbers, for tracebacks."""
    text = (ROOT / "docs" / page).read_text()
    matches = re.finditer(f"^```{language}\n(.*?)^```", text, re.M | re.S)
    return ["\n" * text.count("\n", 0, match.start(1)) + match[1] for match in matches]


def run_page(page: str, **names: Any) -> dict[str, Any]:
    """In the working folder, with `names` that the page takes for granted. Returns those that it defines."""
    for block in blocks_of(page, "python"):
        exec(compile(block, ROOT / "docs" / page, "exec"), names)
    return names
