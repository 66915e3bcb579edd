"""Ask the compiler what it made of a function."""

import dataclasses
import json
import linecache
import os
from collections.abc import Callable
from ctypes import c_void_p
from pathlib import Path
from typing import Any

import jax

from plait import _jax_private
from plait._native import text_of
from plait._pipeline import Pipeline, Stage

_EXPLAIN_JSON, _EXPLAIN_HTML = 2, 4
_QUOTES = '<script type="application/json" id="quotes">{}</script>'


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """Counts from the program that really runs. Printing it lists that program's steps too."""

    kernels: int
    """Launch sites; one inside a loop counts once."""
    distinct_kernels: int
    reference_ops: int
    """Operations left to the evaluator."""
    barriers: int
    matmul_sites: int
    matmul_plans: int
    matmul_plans_built: int
    """Those that no earlier program had left in the device's cache."""
    collectives: int
    layout_copies: int
    transfers: int
    transfers_unmerged: int
    stage_runs: int
    critical_path: int
    """The most stage runs that wait for each other in a chain."""
    copies: int
    """Sites that copy a whole buffer."""
    peak_bytes: int
    """Arguments, constants, temporaries, and the results that reuse no argument."""
    argument_bytes: int
    constant_bytes: int
    temporary_bytes: int
    result_bytes: int
    aliased_bytes: int
    """Of the results that live in donated arguments."""
    text: str
    _json: str = dataclasses.field(compare=False)
    _page: str = dataclasses.field(compare=False)

    def __repr__(self) -> str:
        return self.text.rstrip()

    def to_dict(self) -> dict[str, Any]:
        """All that ``plait explain --json`` gives."""
        return json.loads(self._json)

    def to_html(self) -> str:
        """The page of ``plait explain --html``, with the text of each source line that it names."""
        frames = self.to_dict()["frames"]
        lines = [linecache.getline(frame["file"], frame["line"]).strip() for frame in frames]
        quotes = json.dumps(lines).replace("<", "\\u003c")
        return self._page.replace(_QUOTES.format("[]"), _QUOTES.format(quotes))

    def write_html(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.to_html(), encoding="utf-8")


def explain(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Compile ``fn(*args, **kwargs)`` for Plait, without running it, and report on the result.

    `fn` is a pipeline, or a plain or jitted function; its static and donated arguments hold.
    A `jax.ShapeDtypeStruct` may stand for an array. JAX's default back end does not matter.
    """
    fn = fn.alone if isinstance(fn, Stage) else fn
    args, kwargs = jax.tree.map(_leave_other_devices, (args, kwargs))
    if isinstance(fn, Pipeline):
        return _report_on(fn.compile(*args, **kwargs))
    jitted = fn if isinstance(fn, jax.stages.Wrapped) else jax.jit(fn)
    with jax.default_device(_jax_private.default_device()):
        compiled = jitted.lower(*args, **kwargs).compile()
    if not _jax_private.is_ours(compiled.runtime_executable()):
        raise ValueError("the function is bound to the devices of another back end")
    return _report_on(compiled)


def _report_on(compiled: Any) -> Report:
    """The handles in its properties are good for as long as `compiled` lives."""
    properties = dict(compiled.cost_analysis())
    client, executable = (
        c_void_p(properties[f"plait_{name}"]) for name in ("client", "executable")
    )
    properties["_json"] = text_of(client, "explain", executable, _EXPLAIN_JSON)
    properties["_page"] = text_of(client, "explain", executable, _EXPLAIN_HTML)
    return Report(*(properties[field.name] for field in dataclasses.fields(Report)))


def _leave_other_devices(value: Any) -> Any:
    """JAX compiles for wherever the arguments are, so replace a foreign array by its type."""
    if isinstance(value, jax.Array) and any(
        device.platform != _jax_private.PLATFORM for device in value.devices()
    ):
        return jax.ShapeDtypeStruct(value.shape, value.dtype, weak_type=jax.typeof(value).weak_type)
    return value
