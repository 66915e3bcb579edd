"""A function as C source that needs neither Python nor Plait."""

import ctypes
import dataclasses
import os
import re
from collections.abc import Callable
from ctypes import POINTER, Structure, byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Literal

import jax
from jax.extend.core import jaxpr_as_fun
from jax.extend.mlir import serialize_portable_artifact

from plait import _jax_private
from plait._native import ask, call, client_for
from plait._pipeline import Pipeline, Stage

_STABLEHLO_VERSION = "1.13.7"  # as src/pjrt/api.c asks for
_WEIGHTS_PLACES = {None: 0, "source": 1, "file": 2}


class _Options(Structure):
    """A plait_export_options."""

    _fields_ = (
        ("size", c_size_t),
        *((field, c_char_p) for field in ("name", "program_name", "isa")),
        ("weights", c_int64),
        ("argument_names", POINTER(c_char_p)),
        ("argument_name_count", c_size_t),
    )


class _Files(Structure):
    """A plait_exported."""

    _fields_ = (*((field, c_void_p) for field in ("source", "header", "weights")), ("size", c_size_t))


@dataclasses.dataclass(frozen=True)
class Exported:
    """The contents of ``NAME.c``, ``NAME.h`` and, if there is one, ``NAME.weights``."""

    name: str
    source: str = dataclasses.field(repr=False)
    header: str = dataclasses.field(repr=False)
    weights: bytes | None = dataclasses.field(repr=False)

    def save(self, folder: str | os.PathLike[str] = ".") -> list[Path]:
        """Write the files into `folder`, which is made if need be, and return their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        files = {"weights": self.weights, "c": self.source.encode(), "h": self.header.encode()}
        paths = []
        for suffix, contents in files.items():
            if contents is not None:
                paths.append(Path(folder, f"{self.name}.{suffix}"))
                paths[-1].write_bytes(contents)
        return sorted(paths)


def export(
    fn: Callable[..., Any],
    /,
    *args: Any,
    name: str | None = None,
    isa: str | None = None,
    weights: Literal["source", "file"] | None = None,
) -> Exported:
    """Compile ``fn(*args)`` into C that builds with ``cc`` and libm alone.

    `fn` is a plain or jitted function; its static and donated arguments hold. Only the types of the
    other arguments matter, so a `jax.ShapeDtypeStruct` will do. The C function takes and gives the
    leaves of the arguments and the result, in order. Arrays that `fn` closes over are its weights.

    `name` is that of the files and starts the names in them; by default it is the function's.
    `isa` is generic, sse2, avx2, avx512 or neon; by default, this processor's. `weights` says where
    they go; by default, in the source if they are small.
    """
    if isinstance(fn, Pipeline):
        raise NotImplementedError("a pipeline cannot be exported; export each stage by itself")
    if weights not in _WEIGHTS_PLACES:
        raise ValueError(f"weights must be 'source' or 'file', not {weights!r}")
    fn = fn.alone if isinstance(fn, Stage) else fn
    name = _name_of(fn) if name is None else name
    program, argument_names = _lower(fn, args)
    options = _Options(
        ctypes.sizeof(_Options),
        _c_string(name),
        _c_string(name),
        None if isa is None else _c_string(isa),
        _WEIGHTS_PLACES[weights],
        (c_char_p * len(argument_names))(*map(_c_string, argument_names)),
        len(argument_names),
    )
    client, files = client_for("cpu"), _Files()
    call("export", client, program, c_size_t(len(program)), byref(options), byref(files))
    try:
        source, header = (ctypes.string_at(text).decode() for text in (files.source, files.header))
        # string_at takes no more than 2 GiB.
        stored = files.weights and bytes((ctypes.c_char * files.size).from_address(files.weights))
        return Exported(name, source, header, stored)
    finally:
        for memory in (files.source, files.header, files.weights):
            ask("free", None, client, c_void_p(memory))


def _c_string(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def _name_of(fn: Callable[..., Any]) -> str:
    name = getattr(fn, "__name__", "").strip("_")
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) else "model"


def _lower(fn: Callable[..., Any], args: tuple[Any, ...]) -> tuple[bytes, list[str]]:
    """JAX would drop unused arguments and follow the arrays' devices, so the trace is jitted anew."""
    traced = (fn if isinstance(fn, jax.stages.Wrapped) else jax.jit(fn)).trace(*args)
    body, result_tree = jaxpr_as_fun(traced.jaxpr), jax.tree.structure(traced.out_info)
    types = [
        jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)
        for aval in traced.jaxpr.in_avals
    ]
    donated = [at for at, leaf in enumerate(jax.tree.leaves(traced.args_info)) if leaf.donated]
    flat = jax.jit(
        lambda *leaves: jax.tree.unflatten(result_tree, body(*leaves)),
        donate_argnums=donated,
        keep_unused=True,
    )
    with jax.default_device(_jax_private.default_device()):
        module = flat.lower(*types).compiler_ir()
    names = traced.jaxpr.jaxpr.debug_info.arg_names or [""] * len(types)
    return serialize_portable_artifact(module, _STABLEHLO_VERSION, True), list(names)
