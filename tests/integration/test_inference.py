import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal

FEATURES = np.random.default_rng(0).standard_normal((30, 3)).astype(np.float32)
TARGETS = FEATURES @ np.float32([1, -2, 0.5]) + np.cos(np.arange(30, dtype=np.float32))


def regression():
    weights = numpyro.sample("weights", dist.Normal(0, 2).expand([3]).to_event())
    noise = numpyro.sample("noise", dist.Gamma(2, 2))
    with numpyro.plate("rows", len(TARGETS)):
        numpyro.sample("targets", dist.Normal(FEATURES @ weights, noise), obs=TARGETS)


def test_numpyro_variational_inference(agree):
    def program():
        svi = SVI(regression, AutoNormal(regression), numpyro.optim.Adam(0.1), Trace_ELBO(2))
        result = svi.run(jax.random.key(0), 20, progress_bar=False)
        return result.losses, result.params

    losses, _ = agree(program)
    assert losses[-1] < losses[0]


def test_numpyro_nuts(agree):
    def program():
        kernel = NUTS(regression, step_size=0.03, adapt_step_size=False, max_tree_depth=4)
        chain = MCMC(kernel, num_warmup=0, num_samples=5, progress_bar=False)
        start = {"weights": np.float32([1, -2, 0]), "noise": np.float32(0)}
        chain.run(jax.random.key(0), init_params=start, extra_fields=["num_steps"])
        return chain.get_samples(), chain.get_extra_fields()

    samples, fields = agree(program, tolerance=1e-3)
    assert fields["num_steps"].max() > 1
    assert len(set(samples["noise"])) > 1


def test_diffrax_gradient_through_an_adaptive_solve(agree):
    def predators_and_prey(_, y, rates):
        return y * jnp.stack([rates[0] - rates[1] * y[1], rates[2] * y[0] - rates[3]])

    def loss_of(rates):
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(predators_and_prey),
            diffrax.Tsit5(),
            t0=0,
            t1=3,
            dt0=0.1,
            y0=jnp.array([2.0, 1.0]),
            args=rates,
            saveat=diffrax.SaveAt(ts=jnp.linspace(0, 3, 5)),
            stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-8),
            max_steps=128,
        )
        return jnp.square(solution.ys - 1).mean(), solution.stats["num_steps"]

    with jax.enable_x64():
        step = jax.jit(jax.value_and_grad(loss_of, has_aux=True))
        (_, steps), gradient = agree(lambda: step(np.array([1.5, 1, 0.8, 2])), tolerance=1e-8)
    assert steps > 5
    assert gradient.all()
