"""Where in the user's Python the tracer is."""

import ast
import contextlib
import functools
import itertools
import linecache
import os
import sys
from types import FrameType
from typing import NamedTuple

_OWN = (os.path.dirname(__file__) + os.sep, contextlib.__file__)


class Line(NamedTuple):
    path: str
    number: int
    column: int


class Place(NamedTuple):
    #: A line, and then those that have called it.
    lines: tuple[Line, ...]

    def __str__(self) -> str:
        return f"{self.lines[0].path}:{self.lines[0].number}" if self.lines else "<unknown>"

    def spell(self) -> str:
        """Returns MLIR's location."""
        if not self.lines:
            return "unknown"
        first, *callers = self.lines
        own = f"{quote(first.path)}:{first.number}:{first.column}"
        return f"callsite({own} at {Place(tuple(callers)).spell()})" if callers else own


def quote(text: str) -> str:
    """Returns a string as MLIR spells it."""
    escape = {byte: f"\\{byte:02X}" for byte in (*range(32), *b'"\\', *range(127, 256))}
    return f'"{os.fsencode(text).decode("latin-1").translate(escape)}"'


def is_users(frame: FrameType) -> bool:
    return not frame.f_code.co_filename.startswith(_OWN)


def list_user_frames(outermost: FrameType | None) -> list[FrameType]:
    """Returns the user's frames that `outermost` has called, the innermost first."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame and frame is not outermost:
        if is_users(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames


def locate(frames: list[FrameType]) -> Place:
    return Place(
        tuple(Line(each.f_code.co_filename, each.f_lineno, _find_column(each)) for each in frames)
    )


@functools.lru_cache(maxsize=16)
def _list_blocks(source: str) -> list[ast.With]:
    try:
        return [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.With)]
    except SyntaxError:  # The file has changed since it was imported.
        return []


def _jumps_out(node: ast.AST, is_in_loop: bool) -> bool:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return False
    if isinstance(node, ast.Return) or (
        isinstance(node, ast.Break | ast.Continue) and not is_in_loop
    ):
        return True
    is_in_loop = is_in_loop or isinstance(node, ast.For | ast.While)
    return any(_jumps_out(each, is_in_loop) for each in ast.iter_child_nodes(node))


def has_jump(line: Line) -> bool:
    """Returns whether a `return`, `break` or `continue` leaves the `with` statement at a line.

    A context manager cannot tell those from the end of its block.
    """
    linecache.checkcache(line.path)
    return any(
        each.lineno <= line.number <= (each.items[-1].context_expr.end_lineno or 0)
        and _jumps_out(each, False)
        for each in _list_blocks("".join(linecache.getlines(line.path)))
    )


def _find_column(frame: FrameType) -> int:
    if sys.version_info < (3, 11):
        return 1
    *_, column, _ = next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    return (column or 0) + 1
