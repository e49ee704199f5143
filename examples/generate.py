"""Continues a text with DistilGPT2. One compiled model reads the prompt and then makes each token.

Run it with `PYTHONPATH=benchmarks .venv/bin/python examples/generate.py "Some text"`. The first run exports
the model from PyTorch.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
from tokenizers import Tokenizer

import tilery
from engines import Runner
from models import Arrays, download, export


def empty_cache(model: tilery.Model) -> Arrays:
    """Keys and values are [batch, heads, past tokens, size]."""
    return {
        name: np.zeros((1, int(shape[1]), 0, int(shape[3])), dtype)
        for name, dtype, shape in model.inputs
        if name.startswith("past.")
    }


def greedy_tokens(run: Runner, cache: Arrays, prompt: Sequence[int], count: int) -> Iterator[int]:
    unread = list(prompt)
    for length in range(len(prompt), len(prompt) + count):
        mask = np.ones((1, length), np.int64)
        outputs = run({"input_ids": np.array([unread], np.int64), "attention_mask": mask, **cache})
        cache = {name: outputs[name.replace("past", "present")] for name in cache}
        unread = [int(outputs["logits"][0, -1].argmax())]
        yield unread[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="A compiler is a program that")
    parser.add_argument("--tokens", type=int, default=32, help="how many to add")
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(download("distilbert/distilgpt2", "tokenizer.json"))).compile()
    prompt = tokenizer.encode(arguments.prompt).ids
    if not prompt:
        parser.error("the prompt is empty")
    model = tilery.compile(export("distilgpt2")).load()
    tokens = greedy_tokens(model.run, empty_cache(model), prompt, arguments.tokens)
    print(tokenizer.decode([*prompt, *tokens]))


if __name__ == "__main__":
    main()
