"""Chooses and launches the kernels of `attention`."""

import math
import re
from typing import Any, NamedTuple

from .._runtime._arrays import Array, absent
from .._runtime._plan import Plan
from .._runtime._symbols import minimum
from .._tuning._table import Choice
from . import _indices, _tma
from ._attention_batch import Batch, by_head
from ._attention_block_mask import WARPGROUP_ROWS, BlockMask
from ._attention_mods import Mods
from ._operands import encode_f32
from ._options import AS_WRITTEN, Options

_DEEPEST_FOR_TWO = 192
#: The most sequences whose plan fits in the static shared memory of any chip.
_PLAN_CAPACITY = 4000
#: A scheduler that has a split, a pair or a cluster of several CTAs.
_DIVIDES_WORK = re.compile(r"\bsplit=(?!none)|\bpair=true|\bcluster=\[(?!1,1\])")


def _count_schedule_words(batch: Batch) -> int:
    return 4 + 3 * batch.sequences


def count_plan_words(batch: Batch, mods: Mods) -> int:
    """A plan has the schedule's words, and then a block mask."""
    mask = math.prod(BlockMask(batch, mods.mask_facts).bound_shape()) if mods.has_mask else 0
    return _count_schedule_words(batch) + mask


class Launcher(NamedTuple):
    plan: Plan
    batch: Batch
    options: Options
    scale: float
    softcap: float
    mods: Mods

    def run(self, result: Array, lse: Array) -> None:
        """Takes both outputs by head. `lse` may be absent."""
        prefill = self._describe_prefill(result, not lse.is_absent)
        if self._needs_serving(prefill):
            self._serve(result, lse)
        else:
            self._prefill(self.options.choose(self.plan, **prefill), result, lse)

    def _readable(self, name: str) -> Array:
        return _tma.readable(self.plan, by_head(self.batch.arrays[name]), ("row",))

    def _indices(self, name: str) -> Array:
        array = self.batch.arrays.get(name) or absent(2 if name == "page_table" else 1)
        return _indices.to_i32(self.plan, array)

    def _contiguous(self, name: str) -> Array:
        return self.batch.read_indices(self.plan, name)

    def _needs_serving(self, prefill: dict[str, Any]) -> bool:
        batch, shape, scheduler = self.batch, self.batch.shape, self.options.scheduler
        if (
            batch.mask.hides_first_keys
            or batch.mask.right > 0
            or self.softcap
            or self.mods
            or any(map(batch.has, ("sinks", "leftpad_k", "plan")))
            or batch.result_shape[-1] != shape.depth
            or batch.page % 8
        ):
            return True
        keys = scheduler or ""
        if "split_kv" in keys or "reduction" in keys:
            return True
        # A sequence must have the same splits in every layout.
        if self.options.mode == "batch_invariant":
            return not _DIVIDES_WORK.search("".join(keys.split()))
        if scheduler is not None:
            return False
        if self.options.is_tuned(self.plan, **prefill):
            return self.options.is_tuned(self.plan, **self._describe_serving())
        if shape.max_queries <= WARPGROUP_ROWS:
            return True
        # The host can schedule equal prefills, which have no use for a plan or for splits.
        if batch.arrays.keys() == set("qkv"):
            return shape.max_keys > shape.max_queries
        # Beside a plan, the registers of the deepest heads would allow only one consumer.
        is_fresh = batch.has("cu_seqlens_k") and batch.arrays["k"].shape[0] <= shape.queries
        return not is_fresh or shape.depth <= _DEEPEST_FOR_TWO

    # kernels/serving.mlir

    def _choose_serving(self) -> Choice:
        return self.options.choose(self.plan, **self._describe_serving())

    def _describe_serving(self) -> dict[str, Any]:
        batch = self.batch
        sizes = batch.shape._asdict()
        del sizes["is_packed"]
        # Blocks must then count from the padding's end, wherever in a page that lies.
        copies_keys = self.options.mode == "batch_invariant" and batch.has("leftpad_k")
        return dict(
            sizes,
            v_depth=batch.result_shape[-1],
            page=minimum(batch.page, 1) if copies_keys else batch.page,
            window=batch.window,
            local=self._is_local or None,
            softcap=self.softcap != 0 or None,
            score_mod="score_mod" in self.mods.functions or None,
            mask_mod=self.mods.has_mask or None,
        )

    @property
    def _is_local(self) -> bool:
        return self.batch.mask.hides_first_keys or self.batch.has("leftpad_k")

    def _list_space_operands(self, plan: Array) -> list[Array | int]:
        mask = self.batch.mask
        return [
            *map(self._contiguous, ("cu_seqlens_q", "cu_seqlens_k", "seqused_k")),
            mask.right,
            mask.left,
            mask.chunk,
            self._contiguous("leftpad_k"),
            self.options.count_ctas(self.plan),
            plan,
        ]

    def write_plan(self, plan: Array) -> None:
        choice = self._choose_serving()
        schedule, block_mask = self._cut_plan(plan, choice)
        self._plan_schedule(choice, schedule)
        if block_mask:
            self._classify_blocks(choice, block_mask)

    def _cut_plan(self, plan: Array, choice: Choice) -> tuple[Array, Array | None]:
        """Returns the schedule's words, and the block mask if the plan has room for this one."""
        if not self.mods.has_mask or plan.shape[0] != count_plan_words(self.batch, self.mods):
            return plan, None
        words = _count_schedule_words(self.batch)
        return plan.restrided((words,), (1,)), self._block_mask.view(plan, words, choice)

    def _plan_schedule(self, choice: Choice, plan: Array) -> None:
        shape = self.batch.shape
        queries = shape.queries if shape.is_packed else shape.max_queries
        sizes = [shape.sequences, shape.heads, shape.key_heads, queries, shape.max_keys]
        capacity = _PLAN_CAPACITY if shape.sequences <= _PLAN_CAPACITY else 0
        self.options.launch(
            self.plan,
            "serving_plan",
            [*sizes, *self._list_space_operands(plan)],
            choice._replace(parameters=choice.parameters | {"capacity": str(capacity)}),
            local=self._is_local,
        )

    def _serve(self, result: Array, lse: Array) -> None:
        batch, choice = self.batch, self._choose_serving()
        plan, block_mask = self._cut_plan(self._contiguous("plan"), choice)
        # The kernel cannot check a plan that it reads in place.
        if int(choice.parameters["capacity"]) == 0:
            plan = self.plan.allocate(result, (_count_schedule_words(batch),), "i32")
            self._plan_schedule(choice, plan)
        if self.mods.has_mask and not block_mask:
            block_mask = self.plan.allocate(result, self._block_mask.find_shape(choice), "i32")
            self._classify_blocks(choice, block_mask)
        sinks = batch.arrays.get("sinks", absent(1))
        inputs = [
            *map(self._readable, "qkv"),
            encode_f32(self.scale),
            encode_f32(self.softcap),
            *self._list_space_operands(plan),
            self._indices("page_table"),
            sinks,
        ]
        parameters = {
            "dtype": batch.arrays["q"].dtype,
            "out_dtype": result.dtype,
            "local": self._is_local,
            "softcap": self.softcap != 0,
            "sinks": batch.has("sinks"),
            "sink_dtype": sinks.dtype,
            "lse": not lse.is_absent,
        }
        if not self.mods:
            self.options.launch(self.plan, "serving", [*inputs, result, lse], choice, **parameters)
            return
        kernel, operands = self.mods.bind("flex_attention")
        parameters |= {name: name in self.mods.functions for name in ("score_mod", "mask_mod")}
        parameters |= self._block_mask.parameters if block_mask else {}
        inputs += [self.mods.identify_mask(), block_mask] if block_mask else [0, absent(2)]
        arguments = [*inputs, result, lse, *operands]
        self.options.launch(self.plan, kernel, arguments, choice, **parameters)

    # kernels/flex_block_mask.mlir

    @property
    def _block_mask(self) -> BlockMask:
        return BlockMask(self.batch, self.mods.mask_facts)

    def _classify_blocks(self, choice: Choice, block_mask: Array) -> None:
        shape, mask = self.batch.shape, self.batch.mask
        kernel, operands = self.mods.bind("flex_block_mask", ("mask_mod",))
        tile = {name: choice.parameters[name] for name in ("BM", "BN", "pack")}
        self.options.launch(
            self.plan,
            kernel,
            [
                shape.sequences,
                shape.heads,
                shape.queries if shape.is_packed else shape.max_queries,
                shape.max_keys,
                *map(self._contiguous, ("cu_seqlens_q", "cu_seqlens_k", "seqused_k")),
                mask.right,
                mask.left,
                self._contiguous("leftpad_k"),
                self.mods.identify_mask(),
                block_mask,
                *operands,
            ],
            Choice(tile, 1, choice.pdl),
            **self._block_mask.parameters,
        )

    # kernels/attention.mlir

    def _describe_prefill(self, result: Array, has_lse: bool) -> dict[str, Any]:
        batch = self.batch
        sizes = batch.shape._asdict()
        is_ragged = sizes.pop("is_packed") or batch.has("seqused_k")
        return dict(
            sizes,
            page=batch.page,
            causal=batch.mask.right == 0,
            ragged=is_ragged,
            decode=False,
            f32_result=result.dtype == "f32" or None,
            f16_result=result.dtype == "f16" or None,
            lse=has_lse or None,
            padded=(is_ragged and not batch.shape.is_packed) or None,
        )

    def _prefill(self, choice: Choice, result: Array, lse: Array) -> None:
        batch, shape, has_lse = self.batch, self.batch.shape, not lse.is_absent
        is_split, outputs = choice.partitions > 1, (result, lse)
        if is_split:
            count = choice.partitions * result.shape[0]
            outputs = (
                self.plan.allocate(result, (count, *result.shape[1:]), "f32"),
                self.plan.allocate(result, (3 * count, *result.shape[1:-1]), "f32"),
            )
        # Only the other orders need the bound, so this one is right even if it is wrong.
        bound = 0 if "longest_first" in choice.parameters["scheduler"] else shape.max_queries
        names = ("cu_seqlens_q", "cu_seqlens_k", "seqused_k", "page_table")
        self.options.launch(
            self.plan,
            "attention",
            [
                *map(self._readable, "qkv"),
                encode_f32(self.scale),
                bound,
                *map(self._indices, names),
                *outputs,
            ],
            choice,
            dtype=batch.arrays["q"].dtype,
            out_dtype=outputs[0].dtype,
            causal=batch.mask.right == 0,
            ragged=shape.is_packed,
            used=batch.has("seqused_k"),
            lse=has_lse and not is_split,
            lse_terms=is_split,
        )
        if is_split:
            self.options.launch(
                self.plan,
                "attention_merge",
                [*outputs, absent(1), result, lse],
                AS_WRITTEN,
                depth=choice.parameters["depth"],
                planned=False,
                lse=has_lse,
                lse_terms=True,
                out_dtype=result.dtype,
            )
