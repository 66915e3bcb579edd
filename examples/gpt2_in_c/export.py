"""Export the GPT-2 of gpt2.py as C, build a program from it, and compare that with a run in JAX.

The first run downloads the weights, about 550 MB, from the Hugging Face hub.
"""

import argparse
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import plait

HERE = Path(__file__).resolve().parent
gpt2 = runpy.run_path(str(HERE.with_name("gpt2.py")))
TOKEN_BYTES = 256  # as main.c has it


def spellings(tokenizer: Any) -> bytes:
    """Each token's text, in a row of its own."""
    texts = (tokenizer.decode([token]).encode() for token in range(50257))
    return b"".join(text[:TOKEN_BYTES].ljust(TOKEN_BYTES, b"\0") for text in texts)


def empty_caches(length: int) -> list[Any]:
    empty = np.zeros((gpt2["HEADS"], length, gpt2["HEAD_WIDTH"]), np.float32)
    return [(empty, empty)] * gpt2["LAYERS"]


def export(weights: Any, length: int, folder: Path) -> None:
    """What the function closes over goes into gpt2.weights."""

    def step(caches: Any, token: jax.Array, position: jax.Array) -> dict[str, Any]:
        results = gpt2["step"](weights, caches, token, position)
        return dict(zip(("caches", "token", "position"), results, strict=True))

    example = empty_caches(length), np.zeros(1, np.int32), np.int32(0)
    plait.export(jax.jit(step, donate_argnums=(0, 1, 2)), *example, name="gpt2").save(folder)


def generate(weights: Any, prompt: list[int], count: int) -> tuple[list[int], float]:
    """As main.c does it, a token at a time. Gives the new tokens, and the tokens per second."""
    tokens = list(prompt)
    caches, position = jax.device_put((empty_caches(len(prompt) + count), np.int32(0)))
    start = time.perf_counter()
    for at in range(len(prompt) + count - 1):
        token = np.array(tokens[at : at + 1], np.int32)
        caches, token, position = gpt2["step"](weights, caches, token, position)
        tokens += token.tolist() if at + 1 >= len(prompt) else []
    return tokens[len(prompt) :], (len(tokens) - 1) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("prompt", nargs="?", default="The best way to learn how compilers work is")
    parser.add_argument("--tokens", type=int, default=50, help="how many tokens to generate")
    options = parser.parse_args()
    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS") or "plait,cpu")
    tokenizer = Tokenizer.from_file(hf_hub_download(gpt2["MODEL"], "tokenizer.json")).compile()
    prompt, count = list(tokenizer.encode(options.prompt).ids), options.tokens
    if not prompt or not 0 < count <= gpt2["CONTEXT"] - len(prompt):
        parser.error(f"the prompt and the output need a token each, and {gpt2['CONTEXT']} at most")
    stored = load_file(hf_hub_download(gpt2["MODEL"], "model.safetensors"))
    weights = {name: value for name, value in stored.items() if not name.endswith(".attn.bias")}

    export(weights, len(prompt) + count, options.folder)
    (options.folder / "gpt2.tokens").write_bytes(spellings(tokenizer))
    build = [
        "cc",
        "-O2",
        "-I.",
        str(HERE / "main.c"),
        "gpt2.c",
        "-lm",
        "-pthread",
        "-o",
        "generate",
    ]
    run = ["./generate", str(count), *map(str, prompt)]
    for command in (build, run):
        print("$", *command, flush=True)
        output = subprocess.check_output(command, cwd=options.folder, text=True)
        print(output, end="")

    weights = jax.device_put(weights)
    generate(weights, prompt, count)  # to compile
    tokens, rate = generate(weights, prompt, count)
    if tokens != [int(word) for word in output.splitlines()[-2].split()]:
        sys.exit("The C program and JAX generated different tokens")
    print(f"JAX on {jax.default_backend()} gave the same tokens, at {rate:.1f} tokens per second")


if __name__ == "__main__":
    main()
