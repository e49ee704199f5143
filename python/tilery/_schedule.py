from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tilery import _compiler
from tilery._convert import StrPath, decode, to_integer, to_name
from tilery._errors import InvalidInput
from tilery._kernel import Kernel, Tensor
from tilery._target import Target, TargetLike, spelling_of

# A tensor of the kernel, or a block's name.
Block: TypeAlias = Tensor | str


def _number(value: int, what: str) -> int:
    return to_integer(value, what, -(2**31), 2**31 - 1)


def _native_kernel(kernel: Kernel) -> _compiler.Kernel:
    if not isinstance(kernel, Kernel):
        raise InvalidInput(f"a schedule is for a te.Kernel, not a {type(kernel).__name__}")
    return kernel._native


class Schedule:
    """A kernel's loops, and the steps that have rewritten them. Printing it shows the loops.

    A loop is known by its name. An illegal step raises InvalidInput with the reason, and changes nothing.
    """

    __module__ = "tilery.te"

    def __init__(self, kernel: Kernel, trace: str = "") -> None:
        """Starts from one plain nest for each tensor, and replays the trace of another schedule."""
        self._native = _compiler.Schedule(_native_kernel(kernel), to_name(trace))

    @classmethod
    def automatic(cls, kernel: Kernel, target: TargetLike | None = None) -> Schedule:
        """The steps that Tilery itself takes."""
        schedule = cls(kernel)
        spelling = decode(spelling_of(target or Target.current() or "cpu"))
        schedule._native = _compiler.Schedule.automatic(_native_kernel(kernel), spelling)
        return schedule

    @classmethod
    def load(cls, kernel: Kernel, path: StrPath) -> Schedule:
        try:
            return cls(kernel, decode(Path(path).read_bytes()) or "\n")
        except OSError as error:
            raise InvalidInput(f"cannot read {str(path)!r}: {error.strerror}") from error

    def save(self, path: StrPath) -> None:
        try:
            Path(path).write_text(self.trace)
        except OSError as error:
            raise InvalidInput(f"cannot write {str(path)!r}: {error.strerror}") from error

    @property
    def trace(self) -> str:
        """The steps so far, one to a line."""
        return self._native.trace()

    @property
    def blocks(self) -> list[str]:
        return self._native.blocks()

    def loops(self, block: Block) -> list[str]:
        """All the loops around a block, outermost first."""
        return self._native.loops(self._block(block))

    def __str__(self) -> str:
        return self._native.text()

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Adds the kernel, with this schedule, to the graph of the values."""
        from tilery._graph import Graph

        return Graph(_compiler.Graph(self._native.kernel()))(*arguments, **named)

    def _block(self, block: Block) -> str:
        return self._native.block(block._native) if isinstance(block, Tensor) else to_name(block)

    def split(self, loop: str, factor: int, tail: str = "shrink") -> tuple[str, str]:
        """Returns the outer loop, and an inner one of at most `factor` iterations.

        If the factor does not divide the extent, the last piece can "shrink", or "overlap" the one before, or
        the pieces can "balance".
        """
        return self._native.split(to_name(loop), _number(factor, "the factor"), to_name(tail))

    def fuse(self, *loops: str) -> str:
        """Makes one loop of directly nested ones."""
        return self._native.fuse([to_name(loop) for loop in loops])

    def reorder(self, *loops: str) -> None:
        """Puts loops of one perfect nest in this order."""
        self._native.reorder([to_name(loop) for loop in loops])

    def parallel(self, loop: str) -> None:
        self._native.parallel(to_name(loop))

    def unroll(self, loop: str) -> None:
        self._native.unroll(to_name(loop))

    def vectorize(self, loop: str, lanes: int) -> None:
        """For an innermost loop of any extent, which may be a reduction."""
        self._native.vectorize(to_name(loop), _number(lanes, "lanes"))

    def tensorize(self, loop: str, lanes: int | str) -> None:
        """The register tile, for a sum of products. From `loop` inwards: reductions, rows, columns.

        With a VTA environment's `gemm` in place of `lanes`, the nest becomes that intrinsic.
        """
        if not isinstance(lanes, str):
            self._native.tensorize(to_name(loop), _number(lanes, "lanes"))
        elif lanes.endswith("gemm"):
            self.pragma(loop, lanes)
        else:
            raise InvalidInput(f"lanes must be an integer or VTA's 'gemm', not {lanes!r}")

    def prefetch(self, loop: str, across: str, panels_ahead: int = 1) -> None:
        """Makes the tile at `loop` fetch a later panel, a part in each iteration of `across`."""
        self._native.prefetch(to_name(loop), to_name(across), _number(panels_ahead, "panels_ahead"))

    def bind(self, loop: str, axis: str) -> None:
        """Runs a loop as an axis of a grid, such as "blockIdx.x" or "threadIdx.y", or as VTA's "cthread"."""
        self._native.bind(to_name(loop), to_name(axis))

    def cooperate(
        self,
        block: Block,
        tile: tuple[int, int, int],
        thread_tile: tuple[int, int],
        *,
        stages: int = 1,
        tensor_cores: bool = False,
        recompute: Sequence[Block] = (),
    ) -> None:
        """Gives each tile of a sum of products to a block of a GPU, with its factors in shared memory.

        Args:
            tile: Its rows and columns, and the depth of one step.
            thread_tile: The rows and columns that one thread sums in its registers.
            stages: 2 for double buffering.
            tensor_cores: For 16-bit factors; it rounds those in float32 to TF32.
            recompute: The blocks of the scores and their statistics, which are then never stored.
        """
        if len(tile) != 3 or len(thread_tile) != 2:
            raise InvalidInput("a tile has three sizes, and a thread's has two")
        sizes = [_number(size, "a tile's size") for size in (*tile, *thread_tile, stages)]
        self._native.cooperate(
            self._block(block), sizes, bool(tensor_cores), list(map(self._block, recompute))
        )

    def pragma(self, loop: str, name: str, value: int = 0) -> None:
        """With "auto_unroll_max_step", unrolls the nests in the loop that have at most that many steps.

        VTA's "dma_copy" and "alu" take no value, and make instructions of the nest.
        """
        self._native.pragma(to_name(loop), to_name(name), _number(value, "a pragma's value"))

    def compute_inline(self, block: Block) -> None:
        """Computes a block where it is read."""
        self._native.compute_inline(self._block(block))

    def compute_at(self, block: Block, loop: str) -> None:
        """Computes, in each iteration of a loop, the part of a block that the iteration reads."""
        self._native.compute_at(self._block(block), to_name(loop))

    def precompute(self, block: Block) -> None:
        """Computes a block that reads only weights when the kernel is compiled."""
        self._native.precompute(self._block(block))

    def set_scope(self, block: Block, scope: str) -> None:
        """Stores a block in another kind of memory."""
        self._native.set_scope(self._block(block), to_name(scope))

    def cache_read(self, block: Block, operand: Tensor | int, scope: str = "global") -> str:
        """Stores an operand of a block's value, by its number or a tensor that it reads, in a new block."""
        name = self._block(block)
        if isinstance(operand, Tensor):
            operand = self._native.operand_reading(name, operand._native)
        return self._native.cache_read(name, _number(operand, "the operand"), to_name(scope))

    def cache_write(self, block: Block, scope: str = "global") -> str:
        """Computes into a new block, which the old one then copies."""
        return self._native.cache_write(self._block(block), to_name(scope))

    def rfactor(self, loop: str, at: int = -1) -> str:
        """Gives each iteration of a reduction loop a partial result, along dimension `at` of a new block."""
        return self._native.rfactor(to_name(loop), _number(at, "the dimension"))

    def merge_dimensions(self, block: Block, first: int, count: int) -> None:
        """Makes neighbouring dimensions of a block's buffer one, and its loops with them."""
        self._native.merge_dimensions(self._block(block), _number(first, "first"), _number(count, "count"))

    def cut_into_panels(self, block: Block, width: int, at: int = 0) -> None:
        """Stores the last dimension in padded panels, whose number becomes dimension `at`."""
        self._native.cut_into_panels(self._block(block), _number(width, "the width"), _number(at, "at"))
