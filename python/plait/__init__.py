"""Plait as a JAX back end. Select it with ``JAX_PLATFORMS=plait,cpu``."""

from plait._explain import Report, explain
from plait._jax_private import initialize

__all__ = ["Report", "explain", "initialize"]
