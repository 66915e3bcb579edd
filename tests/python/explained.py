"""Programs and helpers that the tests of `explain` and of its page share."""

import functools
import json
import os
import runpy
import subprocess
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from test_sharding import devices

import plait

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PLAIT_PROGRAM", ROOT / ".venv/bin/plait")).resolve()

# What could end a script, a string or a comment, start a trigraph, or drive a terminal.
AWKWARD = "</script><img src=x onerror=alert(1)><!--\"'*/ ??/ \\ \n\x1b[2J\u202e é日本 %s $1 {}"
NOT_UTF8 = b"\xff\xc0\x80\xed\xa0\x80\xe2"


def shaped(*shape, dtype=np.float32, sharding=None):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def text_of(fn, *args):
    jitted = fn if hasattr(fn, "lower") else jax.jit(fn)
    return jitted.lower(*args).as_text(debug_info=True)


def command(program, *options):
    """The bytes that `plait explain` prints. No kernel runs, so none needs to be optimized."""
    with tempfile.TemporaryDirectory() as folder:
        path, compiler = Path(folder, "program.mlir"), Path(folder, "cc")
        path.write_text(program)
        compiler.write_text('#!/bin/sh\nexec cc "$@" -O0')
        compiler.chmod(0o700)
        environment = os.environ | {"PLAIT_CC": str(compiler), "PLAIT_CACHE_DIR": f"{folder}/cache"}
        words = [PROGRAM, "explain", path, *options]
        done = subprocess.run(words, capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def details(fn, *args, device="cpu"):
    return json.loads(command(text_of(fn, *args), "--json", "--device", device))


def all_steps(report):
    def flatten(steps):
        for step in steps:
            yield step
            for body in step.get("bodies", []):
                yield from flatten(body)

    routines = [step for routine in report.get("routines", []) for step in routine["steps"]]
    return list(flatten(report["steps"] + routines))


def awkwardly_named():
    """Every kind of name that a program has is AWKWARD + NOT_UTF8, after a word for its kind."""

    def name(kind):
        return '"' + "".join(f"\\{byte:02x}" for byte in f"{kind}{AWKWARD}".encode() + NOT_UTF8)

    matrix, row = "tensor<64x64xf32>", "tensor<64xf32>"
    return f"""
#frame = loc({name("function")}"({name("file")}":7:1))
#stack = loc({name("scope")}/add"(callsite(#frame at #frame)))
module @{name("module")}" {{
  func.func @main(%x: {matrix} loc({name("argument")}"))
      -> ({row} {{jax.result_info = {name("result")}"}}) {{
    %y = call @{name("callee")}"(%x) : ({matrix}) -> {matrix}
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sums = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [1]
        : ({matrix}, tensor<f32>) -> {row} loc(#stack)
    return %sums : {row}
  }}
  func.func private @{name("callee")}"(%x: {matrix}) -> {matrix} {{
    %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
        : ({matrix}, {matrix}) -> {matrix} loc(#stack)
    return %y : {matrix}
  }}
}}"""


@functools.cache
def gpt2():
    """The example's step on a prompt of 128 tokens, at its full size but with no weights."""
    example = runpy.run_path(str(ROOT / "examples/gpt2.py"))
    width = example["HEADS"] * example["HEAD_WIDTH"]
    shapes = {"ln_f": (width,), "wte": (50257, width), "wpe": (example["CONTEXT"], width)}
    for block in (f"h.{layer}" for layer in range(example["LAYERS"])):
        shapes |= {f"{block}.ln_1": (width,), f"{block}.ln_2": (width,)}
        shapes |= {f"{block}.attn.c_attn": (width, 3 * width)}
        shapes |= {f"{block}.attn.c_proj": (width, width)}
        shapes |= {f"{block}.mlp.c_fc": (width, 4 * width)}
        shapes |= {f"{block}.mlp.c_proj": (4 * width, width)}
    weights = {f"{name}.weight": shaped(*shape) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": shaped(shape[-1]) for name, shape in shapes.items()}
    caches = [(shaped(example["HEADS"], 256, example["HEAD_WIDTH"]),) * 2] * example["LAYERS"]
    tokens, start = shaped(128, dtype=np.int32), shaped(dtype=np.int32)
    return plait.explain(example["step"], weights, caches, tokens, start)


@functools.cache
def loops():
    """A long loop with a branch in it, and a small one that becomes a single kernel."""

    def recur(w, xs, start):
        def cell(h, x):
            h = jnp.tanh(x + h @ w)
            h = lax.cond(h.sum() > 0, jax.nn.softmax, lambda h: h @ w.T, h)
            return h, h.max(0)

        h, peaks = lax.scan(cell, start, xs)
        return h, lax.fori_loop(0, 9, lambda _, v: jnp.sin(v) * v.sum(), peaks[0] * 2).cumsum()

    return text_of(recur, shaped(256, 256), shaped(5, 128, 256), shaped(128, 256))


@functools.cache
def sharded():
    mesh = Mesh(np.reshape(devices()[:4], (2, 2)), ("data", "model"))

    def loss(w, x):
        with jax.named_scope("up"):
            x = jax.nn.gelu(x @ w[0])
        with jax.named_scope("down"):
            return jax.nn.logsumexp(x @ w[1], -1).mean()

    def on(spec, *shape):
        return shaped(*shape, sharding=NamedSharding(mesh, spec))

    weights = on(P(None, "model"), 256, 1024), on(P("model"), 1024, 256)
    return text_of(jax.grad(loss), weights, on(P("data"), 512, 256))


@functools.cache
def pipelined():
    """Two stages and three microbatches. The second stage's name is awkward."""
    meshes = [Mesh(np.array([device]), "rows") for device in devices()[:2]]

    def first(w, x):
        return jax.nn.softmax(x @ w)

    def second(w, x):
        return jnp.tanh(x @ w).sum(0)

    second.__name__ = AWKWARD
    stages = [plait.stage(part, mesh) for part, mesh in zip((first, second), meshes, strict=True)]

    def run(weights, batches):
        return [stages[1](weights[1], stages[0](weights[0], x)) for x in batches]

    def on(mesh):
        return shaped(32, 32, sharding=NamedSharding(mesh, P()))

    return plait.explain(plait.pipeline(run), [on(mesh) for mesh in meshes], [on(meshes[0])] * 3)
