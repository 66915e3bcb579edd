"""Plait as a JAX back end. Select it with ``JAX_PLATFORMS=plait,cpu``."""

from plait._executable import Executable
from plait._explain import Report, explain
from plait._graph import Graph
from plait._jax_private import initialize
from plait._tensor import Tensor

__all__ = ["Executable", "Graph", "Report", "Tensor", "explain", "initialize"]
