import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def filled(shapes):
    """Parameters from NumPy, which spares both back ends the compilation of initializers."""
    return jax.tree.map(lambda leaf: 0.3 * normal(*leaf.shape), shapes)


def train(loss_of, optimizer, parameters, extra=(), steps=3):
    """`loss_of(parameters, extra, key)` gives the loss and the next `extra`."""

    @jax.jit
    def step(parameters, state, extra, number):
        key = jax.random.fold_in(jax.random.key(0), number)
        (loss, extra), gradients = jax.value_and_grad(loss_of, has_aux=True)(parameters, extra, key)
        updates, state = optimizer.update(gradients, state, parameters)
        return optax.apply_updates(parameters, updates), state, extra, loss

    state, losses = jax.jit(optimizer.init)(parameters), []
    for number in range(steps):
        parameters, state, extra, loss = step(parameters, state, extra, number)
        losses.append(loss)
    return losses, parameters, extra


class ConvolutionalNet(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Conv(8, (3, 3), use_bias=False)(x)
        x = nn.relu(nn.BatchNorm(use_running_average=False, momentum=0.9)(x))
        x = nn.max_pool(x, (3, 3), strides=(2, 2), padding="SAME")
        x = nn.Conv(12, (3, 3), strides=(2, 1), feature_group_count=2)(x)
        x = nn.avg_pool(nn.gelu(x), (2, 2))
        x = nn.Dropout(0.25, deterministic=False)(x.reshape(len(x), -1))
        return nn.Dense(5)(x)


def test_flax_convolutional_net(agree):
    model, images, labels = ConvolutionalNet(), normal(6, 12, 12, 3), np.arange(6) % 5
    variables = filled(jax.eval_shape(lambda: model.init(jax.random.key(0), images)))

    def loss_of(parameters, statistics, key):
        logits, statistics = model.apply(
            {"params": parameters, **statistics}, images, rngs=key, mutable="batch_stats"
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), statistics

    parameters = variables.pop("params")
    losses, *_ = agree(lambda: train(loss_of, optax.sgd(0.02, 0.9), parameters, variables))
    assert losses[-1] < losses[0]


class AttentionBlock(nnx.Module):
    def __init__(self, rngs):
        self.embed = nnx.Embed(17, 16, rngs=rngs)
        self.norm = nnx.LayerNorm(16, rngs=rngs)
        self.attend = nnx.MultiHeadAttention(2, 16, use_bias=False, decode=False, rngs=rngs)

    def __call__(self, tokens):
        x = self.embed(tokens)
        x += self.attend(self.norm(x), mask=nnx.make_causal_mask(tokens))
        return self.embed.attend(x)


def test_flax_attention(agree):
    graph, shapes = nnx.split(nnx.eval_shape(lambda: AttentionBlock(nnx.Rngs(0))))
    tokens = np.random.default_rng(0).integers(17, size=(3, 11), dtype=np.int32)

    def loss_of(parameters, extra, _):
        logits = nnx.merge(graph, parameters)(jnp.asarray(tokens[:, :-1]))
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean(), extra

    schedule = optax.warmup_cosine_decay_schedule(0.003, 0.01, 1, 10)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule))
    losses, *_ = agree(lambda: train(loss_of, optimizer, filled(shapes)))
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.adafactor(0.05, min_dim_size_to_factor=4),
        optax.MultiSteps(optax.apply_if_finite(optax.lamb(0.05), 2), 2),
    ],
    ids=["adafactor", "accumulated lamb"],
)
def test_optax(agree, optimizer):
    def loss_of(weights, extra, _):
        return optax.huber_loss(jnp.tanh(normal(20, 6) @ weights), normal(20, 9)).mean(), extra

    losses, *_ = agree(lambda: train(loss_of, optimizer, normal(6, 9), steps=5))
    assert losses[-1] < losses[0]


class RecurrentNet(eqx.Module):
    cell: eqx.nn.GRUCell
    head: eqx.nn.Linear

    def __init__(self, key):
        self.cell = eqx.nn.GRUCell(3, 8, key=key)
        self.head = eqx.nn.Linear(8, 1, key=key)

    def __call__(self, sequence):
        hidden, _ = jax.lax.scan(lambda h, x: (self.cell(x, h), None), jnp.zeros(8), sequence)
        return self.head(hidden)[0]


def test_equinox_recurrent_net(agree):
    sequences, optimizer = normal(10, 7, 3), optax.adam(0.02)

    @eqx.filter_value_and_grad
    def loss_of(model):
        labels = sequences[:, -1, 0] > 0
        return optax.sigmoid_binary_cross_entropy(jax.vmap(model)(sequences), labels).mean()

    @eqx.filter_jit(donate="all")
    def step(model, state):
        loss, gradients = loss_of(model)
        updates, state = optimizer.update(gradients, state)
        return eqx.apply_updates(model, updates), state, loss

    def program():
        model = eqx.filter_jit(RecurrentNet)(jax.random.key(0))
        state, losses = jax.jit(optimizer.init)(model), []
        for _ in range(3):
            model, state, loss = step(model, state)
            losses.append(loss)
        return losses, model

    losses, _ = agree(program)
    assert losses[-1] < losses[0]
