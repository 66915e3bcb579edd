"""Plait as a JAX back end. Select it with ``JAX_PLATFORMS=plait,cpu``."""

import jax

from plait import _jax_private, _jax_versions, _library, _pipeline
from plait._executable import Executable
from plait._explain import Report, explain
from plait._export import Exported, export
from plait._graph import Graph
from plait._jax_versions import JaxVersionWarning
from plait._pipeline import Pipeline, Stage, pipeline, stage
from plait._pipeline_schedules import gpipe, one_f_one_b
from plait._tensor import Tensor

__version__ = _library.VERSION
__all__ = [
    "Executable",
    "Exported",
    "Graph",
    "JaxVersionWarning",
    "Pipeline",
    "Report",
    "Stage",
    "Tensor",
    "explain",
    "export",
    "gpipe",
    "initialize",
    "one_f_one_b",
    "pipeline",
    "stage",
]


def initialize() -> None:
    """Make the platform known to JAX, which calls this through the entry point. Loads nothing."""
    _jax_private.initialize()
    if _jax_private.is_selected() and jax.distributed.is_initialized():
        with _jax_versions.setting_up("jax.device_put between processes"):
            from plait import _jax_private_runs

            _jax_private_runs.route_device_put(_pipeline.move)
