"""The benchmark programs: plain JAX, with no knowledge of any back end."""

from . import everyday, libraries, reports, standard
from .registry import WORKLOADS, Workload

__all__ = ["WORKLOADS", "Workload", "everyday", "libraries", "reports", "standard"]
