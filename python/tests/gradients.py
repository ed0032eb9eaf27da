"""The float64 gradients of attention, and their comparison with Tilework's."""

import numpy as np
import tilework
from matrices import UNIT_ROUNDOFF
from sequences import find_seen


def reference(d_out, q, k, v, scale, softcap=0, sinks=None, d_lse=0, **mask):
    """Takes one sequence, [S, H, D]. Returns dq, dk, dv and d_sinks, each with a bound on it."""
    ratio = q.shape[1] // k.shape[1]
    d_out, q = d_out.swapaxes(0, 1), q.swapaxes(0, 1)
    k, v = (each.repeat(ratio, 1).swapaxes(0, 1) for each in (k, v))
    scores, slope = scale * q @ k.mT, 1
    if softcap:
        slope = 1 - np.tanh(scores / softcap) ** 2
        scores = softcap * np.tanh(scores / softcap)
    weights = np.exp(scores) * find_seen(q.shape[1], k.shape[1], **mask)
    sink = 0 if sinks is None else np.exp(sinks)[:, None, None]
    mass = np.maximum(weights.sum(-1, keepdims=True) + sink, 1e-300)
    weights /= mass
    d_weights = d_out @ v.mT
    delta = (weights * d_weights).sum(-1, keepdims=True) - np.expand_dims(d_lse, -1)
    d_scores = scale * slope * weights * (d_weights - delta)
    # The result is rounded before delta is summed.
    blur = (abs(d_out) * (weights @ abs(v))).sum(-1, keepdims=True)
    size = abs(scale) * weights * (abs(d_weights - delta) + blur)

    def by_key(each):
        return each.reshape(len(each) // ratio, ratio, *each.shape[1:]).sum(1).swapaxes(0, 1)

    return [
        ((d_scores @ k).swapaxes(0, 1), (size @ abs(k)).swapaxes(0, 1)),
        (by_key(d_scores.mT @ q), by_key(size.mT @ abs(q))),
        (by_key(weights.mT @ d_out), by_key(weights.mT @ abs(d_out))),
        (-(sink / mass * delta).sum((1, 2)), (sink / mass * (abs(delta) + blur)).sum((1, 2))),
    ]


def _place(batch, index, name, array):
    """Returns the view of a sequence's own rows."""
    queries, keys = (len(each) for each in batch.sequences[index][:2])
    indices = {key: batch.device.numpy(each).astype(int) for key, each in batch.indices.items()}
    pad = indices["leftpad_k"][index] if name == "k" and "leftpad_k" in indices else 0
    if (offsets := indices.get(f"cu_seqlens_{name}")) is not None:
        array = array[offsets[index] :]
    else:
        array = array[index]
    return array[pad : pad + (queries if name == "q" else keys)]


def check(batch, rng, causal=False, scale=None, has_d_lse=False, backward=None, **options):
    """Takes a `sequences.Batch`. Only the backward pass gets the keywords in `backward`."""
    device, dtype, (q, k, v) = batch.device, batch.dtype, batch.operands
    options |= {"causal": causal, "scale": scale, **batch.indices, **batch.mask}
    out, lse = tilework.attention(q, k, v, return_lse=True, **options)
    d_out = device.array(rng.standard_normal(out.shape), dtype)
    d_lse = device.array(rng.standard_normal(lse.shape), "f32") if has_d_lse else None
    sinks, softcap = options.get("sinks"), options.get("softcap", 0)
    options |= {"d_lse": d_lse, "return_d_sinks": sinks is not None, **(backward or {})}
    results = list(
        map(device.numpy, tilework.attention_backward(d_out, q, k, v, out, lse, **options))
    )

    # What no sequence uses must be zero.
    exact, sizes = ([np.zeros(each.shape) for each in results] for _ in range(2))
    for index, sequence in enumerate(batch.sequences):
        own_d_lse = 0
        if has_d_lse:
            own_d_lse = _place(batch, index, "q", device.numpy(d_lse).swapaxes(-1, -2)).T
        pairs = reference(
            _place(batch, index, "q", device.numpy(d_out)),
            *sequence,
            q.shape[-1] ** -0.5 if scale is None else scale,
            softcap,
            None if sinks is None else device.numpy(sinks),
            own_d_lse,
            causal=causal,
            **batch.mask,
        )
        for name, pair, *arrays in zip("qkks", pairs, exact, sizes, strict=False):
            for array, value in zip(arrays, pair, strict=True):
                (array if name == "s" else _place(batch, index, name, array))[...] += value
    # The hardware's tanh has 11 bits, and no score here is above 8.
    drift = min(softcap, 8) * 2.0**-10
    for name, result, right, size in zip("qkvs", results, exact, sizes, strict=False):
        # Besides one rounding of each term and of the sum, f16 flushes tiny terms.
        bound = (UNIT_ROUNDOFF[dtype] + drift) * (size + abs(right)) + 2e-5 * (size > 0)
        wrong = ~(abs(result - right) <= bound)
        assert not wrong.any(), f"d{name} has {wrong.sum()} wrong, from {np.argwhere(wrong)[0]}"
    return results
