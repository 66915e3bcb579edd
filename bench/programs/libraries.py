"""Steps as people write them with Flax, Optax, Equinox, NumPyro and Diffrax.

Each builder imports its own library, which would otherwise slow every process's start.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .registry import Array, Program, integers, normal, workload


def filled(shapes: Any) -> Any:
    """Random parameters, scaled by their fan-in, with no initializer to compile."""

    def fill(leaf: Any) -> np.ndarray:
        fan_in = np.prod(leaf.shape[:-1]) if len(leaf.shape) > 1 else 25
        return normal(*leaf.shape, scale=float(fan_in) ** -0.5)

    return jax.tree.map(fill, shapes)


def training_step(loss: Callable[..., Array], parameters: Any, *batch: Any) -> Program:
    """A step of AdamW from a warm state; from a cold one it takes just each gradient's sign."""
    import optax

    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))

    def step(parameters: Any, state: Any, *batch: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(parameters, *batch)
        updates, state = optimizer.update(gradients, state, parameters)
        return value, optax.apply_updates(parameters, updates), state

    shapes = jax.eval_shape(optimizer.init, parameters)
    state = jax.tree.map(lambda leaf: np.full(leaf.shape, 0.01).astype(leaf.dtype), shapes)
    return step, (parameters, state, *batch)


def classifier_step(model: Any, inputs: np.ndarray, labels: np.ndarray) -> Program:
    import optax

    variables = filled(jax.eval_shape(model.init, jax.random.key(0), inputs))
    parameters = variables.pop("params")

    def loss(parameters: Any, inputs: Array, labels: Array) -> Array:
        logits, _ = model.apply(
            {"params": parameters, **variables},
            inputs,
            rngs=jax.random.key(1),
            mutable="batch_stats",
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    return training_step(loss, parameters, inputs, labels)


def flax_module(forward: Callable[[Array], Array]) -> Any:
    import flax.linen as nn

    return type("Model", (nn.Module,), {"__call__": nn.compact(lambda _, x: forward(x))})()


@workload("library", tolerance=10)
def flax_cnn() -> Program:
    import flax.linen as nn

    def forward(x: Array) -> Array:
        x = nn.max_pool(nn.relu(nn.Conv(32, (3, 3))(x)), (2, 2), (2, 2))
        x = nn.avg_pool(nn.relu(nn.Conv(64, (3, 3))(x)), (2, 2), (2, 2))
        return nn.Dense(10)(nn.relu(nn.Dense(256)(x.reshape(len(x), -1))))

    return classifier_step(flax_module(forward), normal(32, 28, 28, 1), integers(10, 32))


@workload("library", tolerance=10)
def flax_resnet() -> Program:
    import flax.linen as nn

    def layer(x: Array, width: int, size: int, stride: int) -> Array:
        return nn.BatchNorm(False)(nn.Conv(width, (size, size), stride, use_bias=False)(x))

    def forward(x: Array) -> Array:
        x = nn.relu(layer(x, 16, 3, 1))
        for width, stride in (16, 1), (32, 2), (64, 2):
            shortcut = x if stride == 1 else layer(x, width, 1, stride)
            x = nn.relu(shortcut + layer(nn.relu(layer(x, width, 3, stride)), width, 3, 1))
        return nn.Dense(10)(x.mean((1, 2)))

    return classifier_step(flax_module(forward), normal(16, 32, 32, 3), integers(10, 16))


@workload("library")
def flax_transformer() -> Program:
    import flax.linen as nn

    def forward(tokens: Array) -> Array:
        x = nn.Embed(2000, 128)(tokens)
        for _ in range(2):
            x += nn.MultiHeadAttention(4)(nn.LayerNorm()(x), mask=nn.make_causal_mask(tokens))
            hidden = nn.gelu(nn.Dense(512)(nn.LayerNorm()(x)))
            x += nn.Dropout(0.1, deterministic=False)(nn.Dense(128)(hidden))
        return nn.Dense(2000)(nn.LayerNorm()(x))

    return classifier_step(flax_module(forward), integers(2000, 8, 128), integers(2000, 8, 128))


@workload("library")
def flax_lstm() -> Program:
    import flax.linen as nn

    def forward(tokens: Array) -> Array:
        states = nn.RNN(nn.OptimizedLSTMCell(64))(nn.Embed(500, 32)(tokens))
        return nn.Dense(4)(jnp.asarray(states)[:, -1])

    return classifier_step(flax_module(forward), integers(500, 16, 100), integers(4, 16))


@workload("library")
def flax_vae() -> Program:
    import flax.linen as nn
    import optax

    def evidence(x: Array) -> Array:
        mean, log_variance = jnp.split(nn.Dense(40)(nn.silu(nn.Dense(400)(x))), 2, -1)
        z = mean + jnp.exp(log_variance / 2) * jax.random.normal(jax.random.key(2), mean.shape)
        logits = nn.Dense(784)(nn.silu(nn.Dense(400)(z)))
        divergence = (mean**2 + jnp.exp(log_variance) - log_variance - 1).sum(-1) / 2
        return (optax.sigmoid_binary_cross_entropy(logits, x).sum(-1) + divergence).mean()

    model, images = flax_module(evidence), integers(2, 128, 784).astype(np.float32)
    return training_step(
        model.apply, filled(jax.eval_shape(model.init, jax.random.key(0), images)), images
    )


def equinox_parameters(make: Callable[[Array], Any]) -> tuple[Any, Callable[[Any], Any]]:
    """A model's arrays, and the function that puts them back."""
    import equinox as eqx

    shapes, rest = eqx.partition(
        eqx.filter_eval_shape(make, jax.random.key(0)),
        lambda leaf: isinstance(leaf, jax.ShapeDtypeStruct),
    )
    parameters = jax.tree.map(
        lambda leaf: normal(*leaf.shape, scale=leaf.shape[-1] ** -0.5), shapes
    )
    return parameters, lambda arrays: eqx.combine(arrays, rest)


@workload("library")
def equinox_gru() -> Program:
    import equinox as eqx

    parameters, rebuild = equinox_parameters(
        lambda key: (eqx.nn.GRUCell(8, 32, key=key), eqx.nn.Linear(32, 1, key=key))
    )

    def loss(parameters: Any, sequences: Array, targets: Array) -> Array:
        cell, head = rebuild(parameters)

        def predict(sequence: Array) -> Array:
            return head(jax.lax.scan(lambda h, x: (cell(x, h), None), jnp.zeros(32), sequence)[0])

        return ((jax.vmap(predict)(sequences) - targets) ** 2).mean()

    return training_step(loss, parameters, normal(32, 64, 8), normal(32, 1))


@workload("library")
def equinox_pinn() -> Program:
    """The residual of Burgers' equation, which takes second derivatives of a network."""
    import equinox as eqx

    parameters, rebuild = equinox_parameters(
        lambda key: eqx.nn.MLP(2, "scalar", 48, 4, jnp.tanh, key=key)
    )

    def loss(parameters: Any, points: Array) -> Array:
        u = rebuild(parameters)

        def residual(point: Array) -> Array:
            slope = jax.grad(u)(point)
            return slope[0] + u(point) * slope[1] - 0.01 * jax.hessian(u)(point)[1, 1]

        return (jax.vmap(residual)(points) ** 2).mean()

    return training_step(loss, parameters, normal(1024, 2))


def hierarchical_model(groups: Array, features: Array, outcomes: Array) -> None:
    import numpyro
    import numpyro.distributions as dist

    spread = numpyro.sample("spread", dist.HalfNormal(1))
    weights = numpyro.sample("weights", dist.Normal(0, 2).expand([10]).to_event())
    with numpyro.plate("groups", 40):
        offsets = numpyro.sample("offsets", dist.Normal(0, spread))
    with numpyro.plate("rows", len(groups)):
        numpyro.sample(
            "outcomes", dist.Bernoulli(logits=features @ weights + offsets[groups]), obs=outcomes
        )


def hierarchical_data() -> tuple[np.ndarray, ...]:
    return integers(40, 1000), normal(1000, 10), integers(2, 1000).astype(np.float32)


@workload("library", tolerance=10)
def numpyro_svi() -> Program:
    import numpyro
    from numpyro.infer import SVI, Trace_ELBO
    from numpyro.infer.autoguide import AutoNormal

    data = hierarchical_data()
    svi = SVI(
        hierarchical_model, AutoNormal(hierarchical_model), numpyro.optim.Adam(0.01), Trace_ELBO(4)
    )

    def steps(state: Any, *data: Array) -> Any:
        return jax.lax.scan(lambda state, _: svi.update(state, *data), state, length=100)

    return steps, (svi.init(jax.random.PRNGKey(0), *data), *data)


@workload("library", wide=True, tolerance=1000)
def numpyro_nuts() -> Program:
    from numpyro.infer import NUTS

    kernel = NUTS(hierarchical_model, step_size=0.02, adapt_step_size=False, max_tree_depth=6)
    data = hierarchical_data()
    start = kernel.init(jax.random.PRNGKey(0), 0, model_args=data, model_kwargs={})

    def draws(key: Array, *data: Array) -> Any:
        def draw(state: Any, _: None) -> Any:
            state = kernel.sample(state, data, {})
            return state, state.z

        return jax.lax.scan(draw, start._replace(rng_key=key), length=10)[1]

    return draws, (jax.random.PRNGKey(1), *data)


@workload("library", wide=True, tolerance=100)
def numpyro_gaussian_process() -> Program:
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer.util import log_density

    def model(x: Array, y: Array) -> None:
        scale, length, noise = (numpyro.sample(name, dist.LogNormal(0, 1)) for name in "abc")
        kernel = scale * jnp.exp(-(((x[:, None] - x) / length) ** 2).sum(-1) / 2)
        numpyro.sample("y", dist.MultivariateNormal(0, kernel + noise * jnp.eye(len(x))), obs=y)

    def density(point: dict[str, Array], x: Array, y: Array) -> Array:
        return log_density(model, (x, y), {}, point)[0]

    return jax.value_and_grad(density), (
        dict.fromkeys("abc", np.float32(0.7)),
        normal(200, 3),
        normal(200),
    )


@workload("library", wide=True, tolerance=100)
def diffrax_adaptive_grad() -> Program:
    import diffrax

    def field(_: Any, y: Array, rates: Array) -> Array:
        return y * jnp.stack([rates[0] - rates[1] * y[1], rates[2] * y[0] - rates[3]])

    def loss(rates: Array) -> Array:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Tsit5(),
            0,
            30,
            0.1,
            jnp.array([2.0, 1.0]),
            rates,
            saveat=diffrax.SaveAt(ts=jnp.linspace(0, 30, 50)),
            stepsize_controller=diffrax.PIDController(rtol=1e-7, atol=1e-9),
        )
        return jnp.square(jnp.asarray(solution.ys) - 1).mean()

    return jax.value_and_grad(loss), (np.array([1.5, 1, 0.8, 2], np.float32),)


@workload("library")
def diffrax_neural_ode() -> Program:
    import diffrax
    import equinox as eqx

    parameters, rebuild = equinox_parameters(
        lambda key: eqx.nn.MLP(4, 4, 64, 2, jax.nn.softplus, key=key)
    )

    def loss(parameters: Any, starts: Array, ends: Array) -> Array:
        term: Any = diffrax.ODETerm(lambda _, y, field: field(y))

        def solve(start: Array) -> Any:
            return diffrax.diffeqsolve(
                term, diffrax.Tsit5(), 0, 1, 0.05, start, rebuild(parameters), max_steps=32
            ).ys

        return ((jax.vmap(solve)(starts)[:, 0] - ends) ** 2).mean()

    return training_step(loss, parameters, normal(32, 4), normal(32, 4))


@workload("library", wide=True, tolerance=1000)
def diffrax_stiff() -> Program:
    """Robertson's reactions by an implicit method, with Newton steps and small solves."""
    import diffrax

    def field(_: Any, y: Array, k: Array) -> Array:
        slow, fast, back = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
        return jnp.stack([back - slow, slow - fast - back, fast])

    def solve(rates: Array) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Kvaerno5(),
            0,
            100,
            2e-4,
            jnp.array([1.0, 0, 0]),
            rates,
            stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-10),
        ).ys

    return solve, (np.array([0.04, 3e7, 1e4], np.float32),)
