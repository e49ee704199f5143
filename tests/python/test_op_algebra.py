"""Einsum, determinants, losses, the rarer normalisations, and the forms of opset 6."""

import numpy as np
import pytest

import tilery
from op_harness import SPECIAL, check, random, run_node

X = random(2, 4, 3)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 5)]),
        ("bhqd, bhkd -> bqhk", [(2, 1, 3, 4), (2, 3, 5, 4)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("a...b,...b->...a", [(2, 3, 1, 4), (5, 4)]),
        ("i,j,ijk->", [(2,), (3,), (2, 3, 4)]),
        ("bA", [(2, 3)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("ij,ij->i", [(2, 1), (2, 3)]),
    ],
)
def test_einsum(equation: str, shapes: list[tuple[int, ...]]) -> None:
    operands = [random(*shape) for shape in shapes]
    check("Einsum", *operands, equation=equation, expected=np.einsum(equation, *operands))


@pytest.mark.parametrize("equation", ["ij", "ijk,k", "ijk->l", "ijk->ii", "i.k", "iij", "ijkl..."])
def test_bad_equations(equation: str) -> None:
    with pytest.raises(tilery.InvalidModel, match="'run_time'"):
        run_node("Einsum", X, equation=equation)


@pytest.mark.parametrize("x", [random(3, 5, 5), random(1, 1), random(2, 0, 0), np.float32([[0, 1], [0, 2]])])
def test_determinant(x: np.ndarray) -> None:
    check("Det", x, expected=np.linalg.det(x))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses(reduction: str) -> None:
    operands = [X, np.array([[0, 3, -100], [1, 1, 2]]), np.abs(random(4))]
    check("NegativeLogLikelihoodLoss", *operands, ignore_index=-100, reduction=reduction)
    check("SoftmaxCrossEntropyLoss", *operands, ignore_index=-100, reduction=reduction, outputs=2, opset=13)


def test_normalisations() -> None:
    check("GroupNormalization", X, random(4), random(4, seed=1), num_groups=2)
    check("GroupNormalization", X, random(2), random(2, seed=1), num_groups=2, opset=18)
    check("MeanVarianceNormalization", X, axes=[0, 2])
    check("LpNormalization", X * np.float32([0, 1, 1]), p=1, axis=1)
    statistics = [np.abs(random(4, seed=i)) for i in range(4)]
    check("BatchNormalization", X, *statistics, training_mode=1, momentum=0.7, outputs=3)
    check("BatchNormalization", X, *[np.abs(random(4, 3, seed=i)) for i in range(4)], spatial=0, opset=7)


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax(opset: int) -> None:
    check("Hardmax", np.round(X), axis=1, opset=opset)
    check("Hardmax", random(2, 0), expected=random(2, 0), opset=opset)


def test_shrink() -> None:
    check("Shrink", SPECIAL[1:], lambd=0.5, bias=0.25)


def test_opset_6_broadcasts_from_an_axis() -> None:
    check("Sub", X, random(4), broadcast=1, axis=1, opset=6, expected=X - random(4)[:, None])
    check("PRelu", X, random(4), opset=6, expected=np.where(X < 0, X * random(4)[:, None], X))
