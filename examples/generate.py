"""Answers a question with a model from Hugging Face's hub, on Tilework's kernels.

Without a GPU they run on the emulator, which takes seconds for each token.
"""

import argparse

import tilework.transformers
import torch
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="What is the capital of France?")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=32, help="the most to generate")
    flags = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"

    tokenizer = transformers.AutoTokenizer.from_pretrained(flags.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        flags.model,
        dtype=torch.bfloat16,
        attn_implementation="tilework",
        experts_implementation="tilework",
    ).to(device)
    # Emulating every GEMM would take too long.
    if device == "cuda":
        tilework.transformers.swap_linear_layers(model)

    chat = [{"role": "user", "content": flags.question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    streamer = transformers.TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    model.generate(
        **prompt.to(device), max_new_tokens=flags.tokens, do_sample=False, streamer=streamer
    )


if __name__ == "__main__":
    main()
