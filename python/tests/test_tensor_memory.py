"""The emulator's `tcgen05` instructions, in a kernel that does not come from the lowering."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
import tilework

SOURCE = (Path(__file__).parent / "kernels/raw_tcgen05.mlir").read_text()
#: Each type, and its code in an instruction descriptor.
TYPES = {
    "f16": (np.float16, 0),
    "bf16": (ml_dtypes.bfloat16, 1),
    "e4m3": (ml_dtypes.float8_e4m3fn, 0),
    "e5m2": (ml_dtypes.float8_e5m2, 1),
}
OPERAND_BYTES = 8192


class Form(NamedTuple):
    ctas: int = 1
    m: int = 128
    n: int = 64
    a: str = "bf16"
    b: str = "bf16"
    #: "k" or "mn", and for A also "held": in tensor memory.
    a_major: str = "k"
    b_major: str = "k"
    lane: int = 0
    negates: bool = False

    def encode(self):
        fields = {4: 1, 7: TYPES[self.a][1], 10: TYPES[self.b][1], 13: self.negates}
        fields |= {15: self.a_major == "mn", 16: self.b_major == "mn"}
        fields |= {17: self.n // 8, 24: self.m // 16}
        return sum(value << bit for bit, value in fields.items())

    def spread(self, rows):
        """Returns what each lane of each CTA has of a matrix with the rows of D; NaN is nothing."""
        lanes = np.full((self.ctas, 128, rows.shape[1]), np.nan, rows.dtype)
        if self.m == 64:
            lanes.reshape(4, 32, -1)[:, self.lane : self.lane + 16] = rows.reshape(4, 16, -1)
        else:
            lanes.reshape(self.ctas, -1, self.m // self.ctas, rows.shape[1])[:] = rows.reshape(
                self.ctas, 1, -1, rows.shape[1]
            )
        return lanes


def lay_out(matrix, major, start):
    """Returns the bytes of rows of A or columns of B without a swizzle, and their descriptor."""
    lines = np.ascontiguousarray(matrix.T if major == "mn" else matrix).view(np.uint8)
    cores = lines.reshape(len(lines) // 8, 8, -1, 16).transpose(0, 2, 1, 3)
    down, across = cores.shape[1] * 8, 8
    along_k, along_mn = (down, across) if major == "mn" else (across, down)
    image = np.zeros(OPERAND_BYTES, np.uint8)
    image[: cores.size] = cores.ravel()
    return image, 1 << 46 | along_mn << 32 | along_k << 16 | start // 16


@functools.cache
def build(ctas, is_narrow, old="", new=""):
    text = SOURCE.replace("cta_1", f"cta_{ctas}").replace('"ctas", 1', f'"ctas", {ctas}')
    mutant = re.sub(old, new, text.replace("<f16>", "<f8f6f4>") if is_narrow else text)
    assert not old or mutant != text
    return tilework.compile(mutant, "sm_100a")


def run(form, old="", new="", flips=(0, 0)):
    """Returns what the kernel reads from tensor memory, and what it should."""
    rng = np.random.default_rng(0)
    depth = 32 // np.dtype(TYPES[form.a][0]).itemsize
    a, b = (
        rng.integers(-4, 5, (count, depth)).astype(TYPES[name][0])
        for count, name in ((form.m, form.a), (form.n, form.b))
    )
    images = []
    for own_a, own_b in zip(np.split(a, form.ctas), np.split(b, form.ctas), strict=True):
        a_image, a_bits = lay_out(own_a, form.a_major, 0)
        b_image, b_bits = lay_out(own_b, form.b_major, OPERAND_BYTES)
        images.append(np.concatenate([a_image, b_image]).view(np.int32))
    is_held = form.a_major == "held"
    held = form.spread(a if is_held else np.zeros_like(a)).view(np.int32)

    sums = (-2 if form.negates else 2) * a.astype(np.float32) @ b.astype(np.float32).T
    wanted = form.spread(sums)
    if (form.ctas, form.m) == (2, 128):
        wanted = np.hstack([wanted[:, :64, : form.n // 2], wanted[:, 64:, form.n // 2 :]])
    width = wanted.shape[2]
    out = np.zeros((form.ctas, 128, 256), np.int32)
    scalars = form.encode() ^ flips[0], a_bits, b_bits ^ flips[1], int(is_held), form.lane, width
    build(form.ctas, depth == 32, old, new)(*scalars, np.stack(images), held, out)
    return out.view(np.float32)[..., :width], wanted


@pytest.mark.parametrize(
    "form",
    [
        Form(n=256),
        Form(n=8, a="f16", b="f16", negates=True),
        Form(n=48, a_major="mn", b_major="mn"),
        Form(a_major="held"),
        Form(a="e4m3", b="e5m2", b_major="mn"),
        Form(a="e5m2", b="e4m3", a_major="held"),
        Form(ctas=2, m=256, n=176),
        Form(ctas=2, m=256, n=256, a_major="held", b_major="mn"),
        Form(ctas=2, m=128, n=96),
        Form(ctas=2, m=128, a_major="held"),
    ],
    ids=str,
)
def test_an_mma_leaves_its_sums_in_their_lanes(form):
    np.testing.assert_array_equal(*run(form))


@pytest.mark.parametrize("form", [Form(m=64, n=24), Form(m=64, lane=16, a_major="held")], ids=str)
def test_64_rows_leave_half_of_the_lanes_poisoned(form, monkeypatch):
    with pytest.raises(RuntimeError, match="nothing has initialized tensor memory"):
        run(form)
    monkeypatch.setenv("TILEWORK_SANITIZE", "0")
    np.testing.assert_array_equal(*run(form))


@pytest.mark.parametrize("line", ["mbarrier.try_wait", "tcgen05.wait <store>"])
def test_what_is_not_awaited_has_not_happened(line, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "0")
    # The wait moves behind the loads.
    pattern = rf"(?s)(nvvm.{line}[^\n]*)(.*)(nvvm.tcgen05.wait <load>)"
    found, _ = run(Form(a_major="held"), pattern, r"\2\1\n\3")
    assert np.isnan(found).all()


@pytest.mark.parametrize(
    ("form", "flips", "message"),
    [
        (Form(), (1 << 23, 0), "instruction descriptor sets bit 23"),
        (Form(), (0, 1 << 46), "descriptor of B has 0 in bits 46 to 48"),
        (Form(), (0, 1 << 12), "out of bounds: tcgen05.mma reads"),
        (Form(), (3 << 27, 0), "M = 256, but cta_group::1 needs 64 or 128"),
        (Form(ctas=2, m=256, n=48, a_major="held"), (0, 0), "needs a multiple of 32"),
        (Form(lane=16), (0, 0), "sums start at lane 16, but M = 128 needs lane 0"),
    ],
)
def test_an_illegal_mma_is_refused(form, flips, message, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "0")
    with pytest.raises(RuntimeError, match=message):
        run(form, flips=flips)


@pytest.mark.parametrize(
    ("ctas", "old", "new", "message"),
    [
        (1, "constant 512", "constant 384", "384 columns, but needs a power of two"),
        (1, "constant 512", "constant 256", "columns 512 to 519 .* has not allocated"),
        (1, r"(.*tcgen05.alloc.*\n)(.*\n)", r"\1\1\2", "would block"),
        (1, r"(.*tcgen05.alloc.*\n)(.*\n)", r"\2\1", "comes after tcgen05.relinquish"),
        (1, r"(alloc %word), %columns", r"\1, %tid", "the same operands in all lanes"),
        (1, r"(dealloc %tensor), %columns", r"\1, %c32", "are not an allocation"),
        (1, r".*dealloc.*", "", "exits without freeing these 512 columns"),
        (1, r"muli %warp, %c32", "muli %zero, %c32", "but warp 1 has the lanes 32 to 63"),
        (1, r"muli %warp, %c32", "addi %zero, %c16", "must start at a multiple of 32"),
        (1, r".*(commit|try_wait).*", "", "MMAs that no tcgen05.commit covers"),
        (1, r".*wait <store>", "", "without waiting for its stores to tensor memory"),
        (1, r"(permit .*)#group", r"\1#nvvm.cta_group<cta_2>", "mixes cta_group::1 and"),
        (1, "cta_1", "cta_2", "needs clusters of an even size"),
        (2, r".*// start", "", "before the other CTA is known to have started"),
        (2, r".*wait // operands", "", "arrives at the cluster barrier again"),
        (2, r"cmpi eq, %cta", "cmpi ne, %cta", "the odd CTA of a pair issues"),
        (1, r"(?s)is_first_warp(?!.*is_first_warp)", "issues", "needs all 32 lanes"),
        (2, r"(.*permit.*)", r"scf.if %leads {\n\1\n}", "waits for the other CTA of its pair"),
    ],
)
def test_the_emulator_refuses(ctas, old, new, message, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "0")
    with pytest.raises(RuntimeError, match=message):
        run(Form(ctas, m=128 * ctas), old, new)


@pytest.mark.parametrize(
    ("ctas", "old", "new", "message"),
    [
        (1, r".*try_wait.*", "gpu.barrier", "race on tensor memory.*is a tcgen05.commit or the"),
        (1, r".*<store>", "", "race on tensor memory.*is a tcgen05.wait or a barrier missing"),
        (1, r".*<load>", "", "race on tensor memory.*a thread reads it.*dealloc frees it"),
        (1, r".*<before>", "", "missing fence.*fence::before_thread_sync has to come"),
        (1, r".*<after> // operands", "", "missing fence.*fence::after_thread_sync has to come"),
        (1, r".*<after> // sums", "", "missing fence.*an MMA writes it.*a thread reads it"),
        (1, r".*fence.proxy.*", "", "missing proxy fence for shared memory"),
        (1, r"%form, %false", "%form, %true", "nothing has initialized tensor memory"),
        (
            1,
            r"(.*mma .*)%form, %true",
            r"%other = arith.constant 0x08040490 : i32\n\1%other, %true",
            "only one thread's MMAs of the same accumulator and shape run in order",
        ),
        (2, r".*arrive // end\n.*", "gpu.barrier", "a pair must meet before it frees"),
        (2, r".*arrive // operands\n.*", "gpu.barrier", "race on|nothing has initialized"),
    ],
)
def test_the_sanitizer_reports(ctas, old, new, message, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "1")
    with pytest.raises(RuntimeError, match=f"(?s){message}"):
        run(Form(ctas, m=128 * ctas, a_major="held"), old, new)
