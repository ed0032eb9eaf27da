"""Translates transformers' mask functions into arguments of `attention`, once for all layers."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from transformers import masking_utils as stock

_REFUSAL = (
    "this model computes with its attention mask, rather than leaving that to the attention "
    'function, so it cannot use attn_implementation="tilework"'
)


@dataclasses.dataclass
class Mask:
    """What a model hands to its layers. It is no tensor, so no other code can misread it."""

    #: The numbers of queries and keys, unless it suits any.
    lengths: tuple[int, int] | None = None
    window_size: tuple[int, int] = (-1, -1)
    #: [B]: each sequence's first key, and the end of its keys.
    first: Tensor | None = None
    end: Tensor | None = None
    #: [B, K]: the keys that are no padding, if there may be some between those two.
    keys: Tensor | None = None
    #: Whether all of that padding is known to follow the other keys.
    pads_right: bool = False
    #: [B, H or 1, Q, K]: the keys that each query sees.
    pairs: Tensor | None = None
    #: The bounds of packed sequences, over the flattened batch.
    offsets: Tensor | None = None
    #: By device. The first layer makes one.
    plans: dict[Any, Tensor] = dataclasses.field(default_factory=dict)

    #: `generate` makes the masks of a static cache early, and the model then asks for their rank.
    ndim = 4

    def contiguous(self) -> "Mask":
        return self

    @classmethod
    def __torch_function__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(_REFUSAL)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"the mask has no {name!r}: {_REFUSAL}")

    __getitem__ = __radd__ = size = __torch_function__


class _Pattern(NamedTuple):
    window_size: tuple[int, int]
    #: [B, S]: the packed sequence of each token.
    documents: Tensor | None = None


def _recognize(function: Any) -> _Pattern | None:
    """Returns what a mask function means, if it is made only of parts that are known."""
    if function is stock.causal_mask_function:
        return _Pattern((-1, 0))
    if function is stock.bidirectional_mask_function:
        return _Pattern((-1, -1))
    # TorchDynamo cannot read a closure.
    if torch.compiler.is_compiling() or getattr(function, "__module__", "") != stock.__name__:
        return None
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    held = {name: cell.cell_contents for name, cell in cells}
    match function.__qualname__.partition(".")[0], held:
        case "sliding_window_overlay", {"sliding_window": int(size)} if size > 0:
            return _Pattern((size - 1, -1))
        case "sliding_window_bidirectional_overlay", {"sliding_window": int(size)} if size >= 0:
            return _Pattern((size, size))
        case "packed_sequence_mask_function", {"packed_sequence_mask": documents}:
            return _Pattern((-1, -1), documents)
        # Within a packed sequence, positions are as far apart as indices.
        case "remap_positions_for_packed_sequence", {"mask_function": inner}:
            return _recognize(inner)
        case "and_masks", {"mask_functions": (one, other)}:
            return _intersect(_recognize(one), _recognize(other))
    return None


def _intersect(one: _Pattern | None, other: _Pattern | None) -> _Pattern | None:
    if one is None or other is None or one.documents is not None:
        return None
    sides = zip(one.window_size, other.window_size, strict=True)
    left, right = (max(side) if -1 in side else min(side) for side in sides)
    return _Pattern((left, right), other.documents)


def _can_read(tensor: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    if type(tensor) is not Tensor or tensor.is_meta:
        return False
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = stock.causal_mask_function,
    attention_mask: Tensor | Mask | None = None,
    use_vmap: bool = False,
    device: Any = "cpu",
    **hints: Any,
) -> Mask:
    """The offsets are the positions of the first query and key. `attention_mask` is [B, S].

    The `hints` only repeat what `mask_function` says.
    """
    if isinstance(attention_mask, Mask):
        return attention_mask
    if attention_mask is not None and attention_mask.ndim != 2:
        raise ValueError(f"attention_mask has {attention_mask.ndim} dimensions, but needs 2 or 4")
    padding = stock.prepare_padding_mask(attention_mask, kv_length, kv_offset)
    if padding is not None:
        padding = padding[:, kv_offset : kv_offset + kv_length].expand(batch_size, -1)
    lengths, end = (q_length, kv_length), q_offset + q_length - kv_offset
    is_aligned = not isinstance(end, Tensor) and end == kv_length

    if (pattern := _recognize(mask_function)) is not None:
        window, documents = pattern
        if documents is not None:
            if padding is None and is_aligned and q_length == kv_length and _can_read(documents):
                return Mask(lengths, window, offsets=_find_offsets(documents))
        elif window == (-1, -1):
            return Mask() if padding is None else _pad(Mask(lengths), padding)
        elif is_aligned:
            return _pad(Mask(lengths, window), padding)
        # Attention puts the last query at the last key, so it must see none past that.
        elif window[1] == 0 and (isinstance(end, Tensor) or 0 <= end < kv_length):
            ends = torch.zeros(batch_size, dtype=torch.int32, device=device) + end
            return _pad(Mask(lengths, window, end=ends), padding)

    pairs = stock.sdpa_mask(
        batch_size=batch_size,
        q_length=q_length,
        kv_length=kv_length,
        q_offset=q_offset,
        kv_offset=kv_offset,
        mask_function=mask_function,
        attention_mask=attention_mask,
        allow_is_causal_skip=False,
        use_vmap=use_vmap,
        device=device,
    )
    return _pad(Mask(lengths), pairs[:, 0, 0]) if q_length == 1 else Mask(lengths, pairs=pairs)


def _find_offsets(documents: Tensor) -> Tensor:
    begins = documents.diff(prepend=documents[:, :1] - 1).flatten() != 0
    return torch.cat([begins, begins.new_ones(1)]).nonzero()[:, 0].int()


def _pad(mask: Mask, keys: Tensor | None) -> Mask:
    """Hides the keys that are false in `keys`, by bounds alone where that is known to be enough."""
    if keys is None:
        return mask
    count = keys.shape[1]
    index = torch.arange(count, dtype=torch.int32, device=keys.device)
    if mask.end is not None:
        end, keys = mask.end, keys & (index < mask.end[:, None])
    elif mask.window_size == (-1, -1):
        end = torch.where(keys, index + 1, 0).amax(1)
    else:
        end = index.new_full(keys.shape[:1], count)
    first = torch.where(keys, index, count).amin(1).minimum(end)
    has_gaps, has_first, has_end, resumes = True, True, mask.window_size == (-1, -1), True
    if _can_read(keys):
        resuming = (keys[:, 1:] > keys[:, :-1]).any(1)
        facts = torch.stack([keys.sum(1) < end - first, first > 0, end < count, resuming])
        has_gaps, has_first, has_end, resumes = facts.any(1).tolist()
    return Mask(
        mask.lengths,
        mask.window_size,
        first=first if has_first or has_gaps else None,
        end=end if has_end or mask.end is not None else None,
        keys=keys if has_gaps else None,
        pads_right=not resumes,
    )
