"""Checks the contents of attention's arrays of indices, where they are in host memory."""

import itertools
from typing import Any

from ._attention_shape import Mask, Shape
from ._indices import check_offsets

NAMES = ("cu_seqlens_q", "cu_seqlens_k", "seqused_k", "leftpad_k", "page_table")


def check(
    arrays: dict[str, Any], shape: Shape, mask: Mask, bounds: dict[str, int], pages: int, page: int
) -> None:
    """An array that the call does not have is None."""

    def read(name: str, otherwise: list[int]) -> list[Any]:
        return otherwise if arrays[name] is None else list(arrays[name].tolist())

    def read_lengths(name: str, rows: int, otherwise: int) -> list[int]:
        if arrays[name] is None:
            return [otherwise] * shape.sequences
        check_offsets(arrays[name], name, rows)
        return [end - begin for begin, end in itertools.pairwise(read(name, []))]

    queries = read_lengths("cu_seqlens_q", shape.queries, shape.max_queries)
    keys = read_lengths("cu_seqlens_k", 2**31 - 1 if page else shape.max_keys, shape.max_keys)
    used = read("seqused_k", keys)
    for sequence, (count, length) in enumerate(zip(used, keys, strict=True)):
        if not 0 <= count <= (room := min(length, shape.max_keys)):
            raise ValueError(f"sequence {sequence} uses {count} keys, but has room for {room}")
    for name, lengths in (("max_seqlen_q", queries), ("max_seqlen_k", used)):
        if (longest := max(lengths, default=0)) > bounds.get(name, longest):
            raise ValueError(f"{name} is {bounds[name]}, but a sequence has {longest}")

    pads, table = read("leftpad_k", [0] * len(used)), read("page_table", [])
    for sequence, (pad, count) in enumerate(zip(pads, used, strict=True)):
        if not 0 <= pad <= count:
            raise ValueError(f"leftpad_k[{sequence}] is {pad}, but the sequence has {count} keys")
        first = pad + mask.find_first_key(count - pad - queries[sequence])
        if not page or not queries[sequence] or first >= count:
            continue
        for index in range(first // page, -(-count // page)):
            if not 0 <= (entry := table[sequence][index]) < pages:
                raise ValueError(
                    f"page_table[{sequence}, {index}] is {entry}, but there are {pages} pages"
                )
