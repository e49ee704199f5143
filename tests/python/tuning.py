"""What the tests of tuning share."""

import json
from pathlib import Path

import onnx

from samples import parse
from small_models import with_weights


def layers(last: str = "Sigmoid") -> onnx.ModelProto:
    model = parse(f"""
        layers (float[batch, 70] x) => (float[batch, 90] y) {{
            first = MatMul(x, w)
            hidden = Relu(first)
            second = MatMul(hidden, v)
            y = {last}(second)
        }}""")
    return with_weights(model, w=(70, 80), v=(80, 90))


def records(path: str | Path = "db.jsonl", kind: str | None = None) -> list[dict]:
    """Of the whole lines."""
    lines = Path(path).read_text().split("\n")[:-1] if Path(path).exists() else []
    return [record for record in map(json.loads, lines) if kind in (None, record["kind"])]


def save(found: list[dict], path: str | Path = "db.jsonl") -> None:
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in found))


def as_winner(record: dict, **changes) -> dict:
    """Real times decide nothing in a test."""
    return record | {"kind": "winner", "ratio": 0.001} | changes
