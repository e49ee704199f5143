"""Sequences and optionals, as inputs, outputs and values that loops carry."""

import numpy as np
import pytest

import tilery
from op_harness import assert_same, random, run_onnxruntime
from samples import parse


def agree(text, *feeds):
    model = parse(text)
    compiled = tilery.compile(model).load()
    for feed in feeds:
        results = compiled.run(feed)
        for output, expected in zip(model.graph.output, run_onnxruntime(model, feed), strict=True):
            actual = results[output.name]
            pairs = zip(actual, expected, strict=True) if isinstance(expected, list) else [(actual, expected)]
            for a, e in pairs:
                assert_same(a, e, output.name)
    return compiled


EDIT = """
f (seq(float[?, ?]) s, float[n, 2] x, int64 i, int64 j)
    => (seq(float) edited, float[?, ?] item, int64 length) {
  longer = SequenceInsert(s, x, i)
  edited = SequenceErase(longer, j)
  item = SequenceAt(longer, j)
  length = SequenceLength(edited)
}"""


def edit(items, i, j):
    return {"s": items, "x": random(3, 2), "i": np.array(i), "j": np.array(j)}


def test_positions_may_arrive_at_run_time():
    items = [random(1, 5), random(0, 4), random(7, 3)]
    model = agree(EDIT, *(edit(items, i, j) for i, j in ((0, 0), (3, -1), (-1, 1), (1, -4), (-3, 2))))
    assert model.inputs[0] == ("s", "sequence(float32)", ())
    assert model.run(edit([], 0, 0))["edited"] == []


def test_bad_sequences_are_named():
    model = tilery.compile(parse(EDIT)).load()
    for feed, message in (
        (edit([random(1, 1)], 2, 0), "node 'longer': the position is outside"),
        (edit([random(1, 1)], 0, -3), "the position is outside"),
        (edit([random(4)], 1, 0), "must have rank 2"),
        (edit([random(1, 1, dtype=np.float64)], 0, 0), "input 's' takes float32"),
        (edit(random(1, 1), 0, 0), "input 's' must be a list"),
    ):
        with pytest.raises(tilery.InvalidInput, match=message):
            model.run(feed)


def test_split_map_and_join_any_length():
    text = """f (float[3, n] x, int64 size)
        => (seq(float[3, ?]) parts, float[3, n] joined, float[3, n] stacked) {
      pieces = SplitToSequence<axis = 1>(x, size)
      parts = SequenceMap<body = g (float[3, ?] p) => (float[3, ?] q) { q = Softmax(p) }>(pieces)
      joined = ConcatFromSequence<axis = -1>(parts)
      columns = SplitToSequence<axis = 1, keepdims = 0>(x)
      stacked = ConcatFromSequence<axis = 1, new_axis = 1>(columns)
    }"""
    agree(text, *({"x": random(3, n), "size": np.array(size)} for n, size in ((7, 3), (1, 1), (4, 9))))


def test_a_loop_builds_a_sequence_from_an_empty_one():
    text = """f (int64 trips) => (seq(int64) all) <int64 zero = {0}, int64 one = {1}, bool yes = {1}> {
      none = SequenceEmpty<dtype = 7>()
      all = Loop(trips, yes, none) <body = g (int64 i, bool c, seq(int64) s) => (bool c2, seq(int64) s2) {
        c2 = Identity(c)
        r = Range(zero, i, one)
        s2 = SequenceInsert(s, r)
      }>
    }"""
    model = tilery.compile(parse(text)).load()
    for trips in (0, 1, 5):
        assert [a.tolist() for a in model.run({"trips": np.array(trips)})["all"]] == [
            list(range(i)) for i in range(trips)
        ]


def test_optionals_may_be_empty():
    text = """f (optional(float[?]) maybe) => (optional(float[?]) negated, bool has) {
      has = OptionalHasElement(maybe)
      negated = If(has) <
        then_branch = a () => (optional(float[?]) p) {
          x = OptionalGetElement(maybe)
          y = Neg(x)
          p = Optional(y)
        },
        else_branch = b () => (optional(float[?]) p) { p = Identity(maybe) }>
    }"""
    model = tilery.compile(parse(text)).load()
    assert model.run({"maybe": None}) == {"negated": None, "has": False}
    assert_same(model.run({"maybe": random(5)})["negated"], -random(5))
    unchecked = parse("f (optional(float[?]) maybe) => (float[?] x) { x = OptionalGetElement(maybe) }")
    with pytest.raises(tilery.InvalidInput, match="node 'x': the optional is empty"):
        tilery.compile(unchecked).load().run({"maybe": None})
