"""Stands for the reader's own script: a few steps of descent, on all of the devices."""

import os

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

if "OMPI_COMM_WORLD_SIZE" in os.environ:
    address = f"127.0.0.1:{os.environ['FREE_PORT']}"
    jax.distributed.initialize(
        address,
        int(os.environ["OMPI_COMM_WORLD_SIZE"]),
        int(os.environ["OMPI_COMM_WORLD_RANK"]),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )


@jax.jit
def step(weight, x):
    loss, slope = jax.value_and_grad(lambda w: ((w * x - 3 * x) ** 2).mean())(weight)
    return weight - slope, loss


assert jax.default_backend() == "plait"
data = np.linspace(-1, 1, 4096, dtype=np.float32)
rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
x = jax.make_array_from_callback(data.shape, rows, lambda index: data[index])
weight = np.float32(0)
for _ in range(12):
    weight, loss = step(weight, x)
    weight = np.asarray(weight)
assert abs(weight - 3) < 1e-4
