"""Tiny random models of transformers, against their own eager code in f32."""

import itertools

import pytest
import tilework

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
masks = pytest.importorskip("transformers.masking_utils")

import tilework.nn  # noqa: E402
import tilework.transformers  # noqa: E402

WINDOW, PROMPT, STEPS, VOCABULARY = 6, 14, 2, 64
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
}
HYBRID = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
GEMMA = HYBRID | {"query_pre_attn_scalar": 40}
# Each token takes all experts, in its own order: rounding must not decide which ones it takes.
EXPERTS = {"num_local_experts": 3, "num_experts_per_tok": 3, "moe_intermediate_size": 64}
MODELS = {
    "llama": {},
    "mistral": {"sliding_window": WINDOW},
    "gemma2": GEMMA | {"attn_logit_softcapping": 1.5},
    "gemma3_text": GEMMA,
    "gpt_oss": HYBRID | EXPERTS,
    "qwen3_moe": EXPERTS | {"num_experts": 3},
    "mixtral": EXPERTS | {"sliding_window": WINDOW},
    "deepseek_v3": EXPERTS
    | {"n_routed_experts": 3, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
    | {"q_lora_rank": 64, "kv_lora_rank": 64, "num_key_value_heads": 2, "v_head_dim": 32}
    | {"qk_nope_head_dim": 48, "qk_rope_head_dim": 16, "head_dim": 16},
    "bert": {"hidden_size": 128},
    "modernbert": {
        "hidden_size": 128,
        "local_attention": 2 * WINDOW,
        "global_attn_every_n_layers": 2,
    }
    | {"cls_token_id": 1, "sep_token_id": 2},
    "t5": {"d_kv": 64, "d_ff": 64, "num_decoder_layers": 1},
    "bloom": {},
}
DECODERS = list(MODELS)[:8]


@pytest.fixture
def place(torch_device):
    torch.manual_seed(0)
    with torch.no_grad():
        yield torch_device.device


def build(name, place, implementation="tilework", dtype=torch.bfloat16, **changes):
    config = transformers.AutoConfig.for_model(name, **SIZES | MODELS[name] | changes)
    kind = transformers.AutoModelForCausalLM if name in DECODERS else transformers.AutoModel
    model = kind.from_config(
        config,
        dtype=dtype,
        attn_implementation=implementation,
        experts_implementation=implementation,
    )
    # With the stock initializers, attention is uniform and sinks and biases vanish.
    generator = torch.Generator().manual_seed(1)
    for key, parameter in model.named_parameters():
        if "norm" not in key.lower():
            scale = 1 if "sinks" in key else 1 / 32 if name == "t5" and ".q." in key else 1 / 8
            values = torch.randn(parameter.shape, generator=generator) * scale
            parameter.data.copy_(values.bfloat16())
    return model.to(place).eval()


def assert_as_close(ours, stock, exact):
    """Over all tokens, and for the worst one, whose error varies more."""
    ours, stock = ((each.float() - exact).norm(dim=-1) for each in (ours, stock))
    assert ours.norm() <= 1.2 * stock.norm() < 0.06 * exact.norm()
    assert ours.max() <= 1.6 * stock.max()


def check(name, place, run, prepare=lambda model: model, **changes):
    exact = run(build(name, place, "eager", torch.float32, **changes))
    stock = run(build(name, place, "eager", **changes))
    assert_as_close(run(prepare(build(name, place, **changes))), stock, exact)


def draw_batch(place, padding):
    """Returns tokens, and which of them count. All that follow the prompt do."""
    tokens = torch.randint(1, VOCABULARY, (2, PROMPT + STEPS), device=place)
    mask = torch.ones_like(tokens)
    mask[1, :9] = padding != "left"
    mask[1, 11:PROMPT] = padding != "right"
    return tokens, mask


def decode(model, tokens, mask, cache):
    """Returns the logits of a prefill in two parts, and of single steps."""
    if cache == "static":
        cache = transformers.StaticCache(model.config, max_cache_len=PROMPT + 10)
    else:
        cache = transformers.DynamicCache(config=model.config)
    logits, begin = [], 0
    for end in (PROMPT - 3, *range(PROMPT, PROMPT + STEPS + 1)):
        logits.append(model(tokens[:, begin:end], mask[:, :end], None, cache).logits)
        begin = end
    return torch.cat(logits, 1)[mask.bool()]


def list_decodings():
    """By default each model takes one combination, and each combination is taken."""
    ways = [(each, cache) for cache in ("static", "growing") for each in ("none", "left", "right")]
    return [
        pytest.param(name, *way, marks=[pytest.mark.slow] if (i - j) % len(ways) else [])
        for i, name in enumerate(DECODERS)
        for j, way in enumerate(ways)
    ]


@pytest.mark.parametrize(("name", "padding", "cache"), list_decodings())
def test_decoders(place, name, padding, cache):
    tokens, mask = draw_batch(place, padding)
    check(name, place, lambda model: decode(model, tokens, mask, cache))


@pytest.mark.parametrize("name", ["bert", "modernbert"])
@pytest.mark.parametrize("padding", ["left", "right"])
def test_encoders(place, name, padding):
    tokens, mask = (each[:, :PROMPT] for each in draw_batch(place, padding))
    check(name, place, lambda model: model(tokens, mask)[0][mask.bool()])


@pytest.mark.slow
def test_position_bias_and_cross_attention(place):
    tokens, mask = draw_batch(place, "left")
    check("t5", place, lambda model: model(tokens, mask, decoder_input_ids=tokens[:, :5])[0])


@pytest.mark.parametrize(
    "by", ["position_ids", "cu_seq_lens", "both, with a mask", "each in part", "unread padding"]
)
def test_packed_sequences(place, by, monkeypatch):
    lengths = [9, 1, 4, 14]
    tokens = torch.randint(1, VOCABULARY, (2, PROMPT), device=place)
    positions = torch.cat([torch.arange(each, device=place) for each in lengths]).view(2, -1)
    offsets = torch.tensor([0, *lengths], device=place).cumsum(0).int()
    # With a cache, transformers does not look for packed positions.
    keywords = {"position_ids": positions, "use_cache": by == "cu_seq_lens"}
    if by != "position_ids":
        keywords |= {"cu_seq_lens_q": offsets, "cu_seq_lens_k": offsets}
    if by == "each in part":
        keywords |= dict.fromkeys(("cu_seq_lens_q", "cu_seq_lens_k"), offsets[[0, 3, 4]])
    if by == "unread padding":
        # As under torch.compile.
        monkeypatch.setattr("tilework.transformers._masks._can_read", lambda _: False)
        keywords["attention_mask"] = torch.ones_like(tokens)
    if "mask" in by:
        band = torch.ones(1, 1, PROMPT, PROMPT, dtype=torch.bool, device=place)
        keywords["attention_mask"] = band.tril().triu(1 - WINDOW)

    def run(model):
        if model.config._attn_implementation == "tilework":
            return model(tokens, **keywords).logits.flatten(0, 1)
        return torch.cat([model(each[None]).logits[0] for each in tokens.flatten().split(lengths)])

    check("mistral", place, run)


@pytest.mark.parametrize("kind", ["overlay", "blocks", "chunks", "additive"])
def test_other_masks(place, kind):
    tokens, padding = draw_batch(place, "left")
    blocks = torch.full_like(tokens, -1)
    blocks[:, 10:14] = 0

    def run(model):
        model.config.attention_chunk_size = 5
        arguments = model.config, model.model.embed_tokens(tokens), padding, None
        if kind == "overlay":
            mask = masks.create_causal_mask(*arguments, or_mask_function=lambda b, h, q, k: k > 13)
        elif kind == "blocks":
            mask = masks.create_sliding_window_causal_mask(*arguments, block_sequence_ids=blocks)
        elif kind == "chunks":
            mask = masks.create_chunked_causal_mask(*arguments)
        else:
            index = torch.arange(tokens.shape[1], device=place)
            distance = (index[:, None] - index)[None, None].to(model.dtype)
            mask = torch.where(distance >= 0, -distance / 4, torch.finfo(model.dtype).min)
        return model(tokens, mask).logits[padding.bool()]

    check("mistral", place, run)


@pytest.mark.parametrize(
    ("name", "cache", "is_compiled"),
    [
        *itertools.product(["mistral", "gemma3_text"], ["dynamic", "static"], [False]),
        pytest.param("qwen3_moe", "static", True, marks=pytest.mark.slow),
    ],
)
def test_generate(place, name, cache, is_compiled):
    tokens, mask = draw_batch(place, "right" if is_compiled else "left")
    keywords = {"disable_compile": True}
    if is_compiled:
        backend = {} if place == "cuda" else {"backend": "aot_eager", "mode": None}
        keywords = {"compile_config": transformers.CompileConfig(fullgraph=True, **backend)}
        keywords["compile_config"]._compile_all_devices = True
    result = build(name, place).generate(
        tokens,
        attention_mask=mask,
        max_new_tokens=8,
        do_sample=False,
        cache_implementation=cache,
        output_logits=True,
        return_dict_in_generate=True,
        **keywords,
    )
    mask = torch.nn.functional.pad(mask, (0, 7), value=1)
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    stock, exact = (
        build(name, place, "eager", dtype)(result.sequences[:, :-1], mask, positions).logits[:, -8:]
        for dtype in (torch.bfloat16, torch.float32)
    )
    assert_as_close(torch.stack(result.logits, 1), stock, exact)


@pytest.mark.parametrize(
    ("name", "padding", "cache"),
    [
        ("qwen3_moe", "right", "static"),
        pytest.param("gpt_oss", "left", "growing", marks=pytest.mark.slow),
    ],
)
def test_compiles_to_one_graph(place, name, padding, cache):
    tokens, mask = draw_batch(place, padding)

    def run(model):
        is_ours = model.config._attn_implementation == "tilework"
        compiled = torch.compile(model, fullgraph=True, backend="eager") if is_ours else model
        return decode(compiled, tokens, mask, cache)

    torch.compiler.reset()
    check(name, place, run, num_hidden_layers=1 if name == "qwen3_moe" else 2)


def test_a_captured_step_follows_the_cache_and_the_padding(gpu):
    tokens, mask = draw_batch("cuda", "right")

    @torch.no_grad()
    def run(model):
        cache = transformers.StaticCache(model.config, max_cache_len=PROMPT + STEPS)
        token, padding, logits = tokens[:, :1].clone(), torch.ones_like(mask), []
        result = model(token, padding, None, cache).logits
        graph = torch.cuda.CUDAGraph()
        if is_ours := model.config._attn_implementation == "tilework":
            with torch.cuda.graph(graph):
                result = model(token, padding, None, cache).logits
        cache.reset()
        padding.copy_(mask)
        for index in range(tokens.shape[1]):
            token.copy_(tokens[:, index, None])
            if is_ours:
                graph.replay()
            else:
                result = model(token, padding, None, cache).logits
            logits.append(result.clone())
        return torch.cat(logits, 1)[mask.bool()]

    check("qwen3_moe", "cuda", run)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("mixtral", {}),
        ("gpt_oss", {}),
        pytest.param("gpt_oss", {"swiglu_limit": 0.5}, marks=pytest.mark.slow),
        pytest.param("mixtral", {"hidden_act": "gelu"}, marks=pytest.mark.slow),
        pytest.param("mixtral", {"hidden_act": "gelu_pytorch_tanh"}, marks=pytest.mark.slow),
    ],
)
def test_experts(place, name, changes):
    x = (4 * torch.randn(20, 64, device=place)).bfloat16()
    weights, ids = (each[:, :3] for each in torch.rand(20, 8, device=place).sort(descending=True))

    def run(model):
        experts = model.model.layers[0].mlp.experts
        return experts(x.to(model.dtype), ids, weights.bfloat16().to(model.dtype))

    check(name, place, run, num_local_experts=8, **changes)


def test_swapped_linear_layers(place):
    tokens, _ = draw_batch(place, "none")

    def swap(model):
        before = dict(model.named_parameters())
        names = tilework.transformers.swap_linear_layers(model)
        assert len(names) == 8
        assert all(type(model.get_submodule(each)) is tilework.nn.Linear for each in names)
        assert all(each is before[key] for key, each in model.named_parameters())
        return model

    check("llama", place, lambda model: model(tokens).logits, swap, num_hidden_layers=1)


def test_layers_that_are_not_swapped():
    model = build("llama", "cpu", num_hidden_layers=1)
    hook = model.lm_head.register_forward_hook(print)
    with pytest.raises(ValueError, match="lm_head: the layer has hooks"):
        tilework.transformers.swap_linear_layers(model)
    assert not any(isinstance(each, tilework.nn.Linear) for each in model.modules())
    hook.remove()
    model.lm_head.float()
    assert "lm_head" not in tilework.transformers.swap_linear_layers(model)


@torch.no_grad()
def test_refusals():
    tokens, mask = draw_batch("cpu", "left")
    offsets = torch.tensor([0, tokens.numel()])
    model = build("llama", "cpu", attention_dropout=0.1)
    for message, keywords in {
        "asks for output_attentions": {"output_attentions": True},
        "asks for indices": {"indices": tokens},
        "must broadcast": {"attention_mask": torch.zeros(2, 1, 3, 3)},
        "booleans or floats": {"attention_mask": mask[:, None, None]},
        "needs 2 or 4": {"attention_mask": mask[:, None]},
        r"the mask is for \(16, 18\)": {"attention_mask": torch.ones(2, 18), "use_cache": False},
        "given together": {"cu_seq_lens_q": offsets},
        "packed sequences cannot": {
            "attention_mask": mask,
            "cu_seq_lens_q": offsets,
            "cu_seq_lens_k": offsets,
        },
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            model(tokens, **keywords)
    with pytest.raises(ValueError, match="has a gradient only for causal"), torch.enable_grad():
        model(tokens, torch.zeros(2, 1, 16, 16))
    with pytest.raises(ValueError, match="asks for dropout"):
        model.train()(tokens)
    with pytest.raises(TypeError, match="must all be bf16 or all f16"):
        model.eval().float()(tokens)
    with pytest.raises(TypeError, match="computes with its attention mask"):
        build("bloom", "cpu")(tokens)
    with pytest.raises(ValueError, match="MixtralExperts has the activation ReLU"):
        build("mixtral", "cpu", hidden_act="relu")(tokens)
