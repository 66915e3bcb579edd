"""Layers of convolutional networks and both their gradients, against sums over taps in NumPy."""

import dataclasses

import jax
import numpy as np
import pytest
from jax import lax
from support import check, normal, on_plait

import plait

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@dataclasses.dataclass(frozen=True)
class Layer:
    """Arguments are NHWC and HWIO, whatever layout the convolution itself is given."""

    size: tuple
    inputs: int
    outputs: int
    taps: int
    padding: tuple = (1, 1)
    stride: int = 1
    dilation: int = 1
    upsampling: int = 1
    groups: int = 1
    features_first: bool = False

    def arguments(self):
        taps = (self.taps,) * len(self.size)
        x = normal(2, *self.size, self.inputs)
        return x, normal(*taps, self.inputs // self.groups, self.outputs)

    def __call__(self, x, w):
        rank, axes = len(self.size), "DHW"[-len(self.size) :]
        layout = (f"N{axes}C", f"{axes}IO", f"N{axes}C")
        if self.features_first:
            layout = (f"NC{axes}", f"OI{axes}", f"NC{axes}")
            x, w = jax.numpy.moveaxis(x, -1, 1), w.transpose(rank + 1, rank, *range(rank))
        window = (self.stride, self.padding, self.upsampling, self.dilation)
        y = lax.conv_general_dilated(x, w, *((v,) * rank for v in window), layout, self.groups)
        return jax.numpy.moveaxis(y, 1, -1) if self.features_first else y

    def oracle(self, x, w, cotangent=None):
        """The result, and the gradients if there is a cotangent."""
        low, high = self.padding
        spans = [(n - 1) * self.upsampling + 1 for n in self.size]
        real = (slice(None), *(slice(low, low + n, self.upsampling) for n in spans))
        spread = np.zeros((len(x), *(low + n + high for n in spans), self.inputs))
        spread[real] = x
        y, spread_slope, w_slope = 0, np.zeros_like(spread), np.zeros(w.shape)
        for tap in np.ndindex(w.shape[:-2]):
            ends = ((t * self.dilation, (t + 1 - self.taps) * self.dilation or None) for t in tap)
            window = (slice(None), *(slice(*pair, self.stride) for pair in ends))
            seen = spread[window].reshape(-1, self.groups, self.inputs // self.groups)
            weights = w[tap].reshape(len(w[tap]), self.groups, -1)
            y = y + np.einsum("pgi,igo->pgo", seen, weights)
            if cotangent is not None:
                pulled = cotangent.reshape(y.shape)
                w_slope[tap] = np.einsum("pgi,pgo->igo", seen, pulled).reshape(w[tap].shape)
                slope = np.einsum("pgo,igo->pgi", pulled, weights)
                spread_slope[window] += slope.reshape(spread[window].shape)
        return y.reshape(*spread[window].shape[:-1], -1), spread_slope[real], w_slope


LAYERS = {
    "stem": Layer((30, 33), 3, 24, 7, (2, 3), stride=2),
    "residual": Layer((13, 14), 16, 40, 3),
    "projection": Layer((9, 10), 16, 24, 1, (0, 0), stride=2),
    "patches": Layer((12, 12), 3, 16, 4, (0, 0), stride=4),
    "dilated": Layer((70,), 12, 16, 3, (4, 0), dilation=2),
    "grouped": Layer((7, 8), 24, 48, 3, groups=3),
    "depthwise": Layer((11, 12), 20, 40, 3, (0, 1), stride=2, groups=20),
    "transposed": Layer((6, 19), 16, 12, 4, (2, 2), upsampling=2),
    "volume": Layer((4, 5, 6), 8, 8, 3),
    "planar": Layer((15, 16), 8, 12, 3, features_first=True),
    "planar_depthwise": Layer((9, 20), 6, 6, 5, (2, 2), groups=6, features_first=True),
    "planar_transposed": Layer((40,), 8, 12, 5, (3, 4), upsampling=3, features_first=True),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_and_gradients(name):
    layer = LAYERS[name]
    x, w = layer.arguments()

    def program(x, w, cotangent):
        y, pull = jax.vjp(layer, x, w)
        return y, *pull(cotangent)

    check(program, layer.oracle, x, w, normal(*jax.eval_shape(layer, x, w).shape))


def test_inserted_zeros_still_spread_nans():
    layer = Layer((6, 7), 8, 6, 3, (2, 1), upsampling=2)
    x, w = layer.arguments()
    x[0, 2, 3, 1], w[1, 2, 0, 4] = np.inf, np.inf
    got = on_plait(layer, x, w)
    np.testing.assert_allclose(got, layer.oracle(x, w)[0], rtol=1e-4, atol=1e-4)
    assert np.isinf(got[1, ..., 4]).any()
    assert not np.isfinite(got[..., 4]).any()


def test_depthwise_fuses_with_its_activation():
    layer = Layer((14, 14), 32, 32, 3, groups=32)
    report = plait.explain(lambda x, w: jax.nn.relu6(layer(x, w) + 1), *layer.arguments())
    assert (report.kernels, report.matmul_sites) == (1, 0)
