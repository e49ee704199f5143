"""A bar chart of speed-ups, as SVG."""

import math
from html import escape

COLOURS = ["#8fb8de", "#1f5f99", "#0b2d4d"]
LEFT, WIDTH, TOP, BAR, GAP = 150, 520, 44, 13, 10


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, series: int) -> str:
    colour = COLOURS[series % len(COLOURS)]
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def chart(title: str, series: list[str], speedups: dict[str, list[float]]) -> str:
    """Each model has one value for each series."""
    largest = math.ceil(2 * max(map(max, speedups.values())) + 0.2) / 2
    scale, step = WIDTH / largest, BAR * len(series) + GAP
    bottom = TOP + step * len(speedups)
    parts = [text(LEFT, 16, title)]
    for i, name in enumerate(series):
        parts += [bar(LEFT + 100 * i, 24, BAR, i), text(LEFT + 100 * i + BAR + 4, 34, name)]
    for row, (model, values) in enumerate(speedups.items()):
        y = TOP + GAP / 2 + row * step
        parts.append(text(LEFT - 8, y + BAR * len(series) / 2 + 4, model, "end"))
        for i, value in enumerate(values):
            parts += [
                bar(LEFT, y + i * BAR, value * scale, i),
                text(LEFT + value * scale + 4, y + (i + 1) * BAR - 3, f"{value:.2f}"),
            ]
    parts += [
        text(LEFT + half / 2 * scale, bottom + 16, f"{half / 2:g}", "middle")
        for half in range(int(2 * largest) + 1)
    ]
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP}V{bottom}" stroke="#c33" stroke-dasharray="4 3"/>')
    return picture(LEFT + WIDTH + 30, bottom + 26, parts)


def picture(width: int, height: int, parts: list[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
