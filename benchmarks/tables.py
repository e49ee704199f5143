"""Prints the benchmarks' tables as Markdown, and keeps those in the manual up to date."""

import argparse
import re

from models import ROOT

PAGE = ROOT / "docs/performance.md"


def add_write_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help=f"put the results in {PAGE.relative_to(ROOT)}")


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |\n"
        for row in [header, ["-" * width for width in widths], *rows]
    )


def show(title: str, text: str, write: bool = False) -> None:
    """In the manual, the text goes between the comments `<!-- title -->` and `<!-- end -->`."""
    print(f"\n{title}\n\n{text}", end="", flush=True)
    if not write:
        return
    start = f"<!-- {title} -->\n"
    page, count = re.subn(
        f"{re.escape(start)}.*?(?=<!-- end -->)", lambda _: start + text, PAGE.read_text(), flags=re.S
    )
    if count != 1:
        raise SystemExit(f"{PAGE} has no place for {title!r}")
    PAGE.write_text(page)
