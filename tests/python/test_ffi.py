"""Users' own handlers, and the lowering rules that an unknown platform would lack."""

import ctypes
import gc
import re
import shutil
import subprocess
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from jax.interpreters import mlir
from support import check, normal, on_plait

import plait

HERE = Path(__file__).parent
COMPILE = ["cc", "-Wall", "-Werror", "-isystem", jax.ffi.include_dir()]


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    subprocess.run([*COMPILE, "-shared", "-fPIC", HERE / "ffi/handlers.c", "-o", path], check=True)
    handlers = ctypes.CDLL(path)
    for name in "ramp", "describe", "complain", "later":
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handlers[name]), platform="plait")
    return handlers


def ramp(x, target="ramp", **options):
    return jax.ffi.ffi_call(target, jax.typeof(x), **options)(x)


def ramp_oracle(x):
    return x + np.arange(x.size).reshape(x.shape)


def described(*args, options=None, **attributes):
    call = jax.ffi.ffi_call("describe", jax.ShapeDtypeStruct((400,), np.uint8), **options or {})
    return on_plait(lambda *xs: call(*xs, **attributes), *args).tobytes().split(b"\0")[0].decode()


def test_declarations_match_jaxlibs_header():
    source = HERE.parents[1] / "src"
    subprocess.run([*COMPILE, "-fsyntax-only", "-I", source, HERE / "ffi/abi.c"], check=True)


def test_element_numbers_match_jaxlibs_header():
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    numbers = dict(re.findall(r"XLA_FFI_DataType_(\w+) = (\d+)", header))
    kinds = {"PRED": bool, "BF16": jnp.bfloat16, "C64": "c8", "C128": "c16"}
    kinds |= {f"F{8 * size}": f"f{size}" for size in (2, 4, 8)}
    kinds |= {f"S{8 * size}": f"i{size}" for size in (1, 2, 4, 8)}
    kinds |= {f"U{8 * size}": f"u{size}" for size in (1, 2, 4, 8)}
    kinds |= {name: f"float8_{name[2:].lower()}" for name in numbers if name.startswith("F8")}
    with jax.enable_x64():
        text = described(*(np.ones((), kind) for kind in kinds.values()), jax.lax.create_token())
    assert text.split() == [numbers[name] for name in [*kinds, "TOKEN"]]


def test_attributes_come_typed_and_in_order_of_name():
    text = described(
        text="a b",
        small=np.int8(-3),
        huge=np.uint64(2**63 - 1),
        flag=True,
        real=np.float32(0.5),
        same=np.full(2, 7, np.int32),
        reals=np.array([1.5, -2]),
        nested={"z": 1, "a": 0.25},
    )
    assert text == (
        "flag(bool 1)huge(u64 9223372036854775807)nested(a(f64 0.25)z(s64 1))real(f32 0.5)"
        "reals(f64 1.5,f64 -2,)same(s32 7,s32 7,)small(s8 -3)text(a b)"
    )


def test_layouts_change_the_order_in_memory_but_not_the_dimensions():
    order = (2, 0, 1)
    check(
        lambda x: ramp(x + 1, input_layouts=[order], output_layouts=order),
        lambda x: ramp_oracle(x.transpose(order) + 1).transpose(np.argsort(order)),
        normal(2, 3, 4),
    )
    assert described(normal(2, 3, 4), options={"input_layouts": [order]}) == "2x3x4x11 "


def ramp_in_place(x):
    results = jax.typeof(x), jax.ShapeDtypeStruct((), bool)
    return jax.ffi.ffi_call("ramp", results, input_output_aliases={0: 0})(x)


def test_an_aliased_operand_is_spared_if_it_is_needed_again():
    x = jnp.asarray(normal(40))
    check(lambda x: (*ramp_in_place(x), x), lambda x: (ramp_oracle(x), True, x), np.asarray(x))
    check(
        lambda x: ramp_in_place(2 * x)[0] * (2 * x).sum() - ramp(2 * x),
        lambda x: ramp_oracle(2 * x) * ((2 * x).sum() - 1),
        normal(40),
    )


def test_a_loop_works_in_place():
    def repeat(x):
        return jax.lax.fori_loop(0, 3, lambda _, y: ramp_in_place(y)[0], x + 1)

    check(repeat, lambda x: x + 1 + 3 * np.arange(1000), normal(1000))
    assert plait.explain(repeat, normal(1000)).temporary_bytes < 4000


def test_equal_pure_calls_are_merged():
    report = plait.explain(lambda x: ramp(x) * ramp(x), normal(5))
    assert report.text.count("calls ramp") == 1


def test_an_error_reaches_the_caller():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"INVALID_ARG.*`complain`: the moon is"):
        on_plait(lambda x: ramp(x, "complain"), normal(3))


def test_a_handler_may_finish_later():
    check(lambda x: ramp(x, "later"), ramp_oracle, np.ones(5, np.float32))
    with pytest.raises(jax.errors.JaxRuntimeError, match="the moon is full"):
        on_plait(lambda x: ramp(x, "later"), -np.ones(5, np.float32))


@pytest.mark.parametrize("platform", ["plait", "cpu"])
def test_state_lasts_as_long_as_the_executable(library, platform, tmp_path):
    handlers = ctypes.CDLL(shutil.copy(library._name, tmp_path))
    capsule = jax.ffi.pycapsule
    kind = {"type_id": capsule(handlers.counter_id), "type_info": capsule(handlers.counter_info)}
    stages = {"instantiate": capsule(handlers.make_counter), "execute": capsule(handlers.count)}
    jax.ffi.register_ffi_type(f"counter_{platform}", kind, platform=platform)
    jax.ffi.register_ffi_target(f"count_{platform}", stages, platform=platform)
    live = ctypes.c_int.in_dll(handlers, "live_counters")

    run = jax.jit(jax.ffi.ffi_call(f"count_{platform}", jax.ShapeDtypeStruct((), np.int32)))
    assert [int(run()) for _ in range(3)] == [1, 2, 3]
    assert live.value == 1
    del run
    jax.clear_caches()
    gc.collect()
    assert live.value == 0


def test_code_written_for_the_cpu_runs_unchanged(library):
    jax.ffi.register_ffi_target("cpu_ramp", jax.ffi.pycapsule(library.ramp), platform="cpu")
    primitive = jax.extend.core.Primitive("cpu_ramp")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, jax.ffi.ffi_lowering("cpu_ramp"), platform="cpu")
    check(
        lambda x: jax.lax.platform_dependent(x, cuda=jnp.negative, cpu=primitive.bind),
        ramp_oracle,
        normal(6),
    )
    assert jax.lax.platform_dependent(cpu=lambda: 1, plait=lambda: 2) == 2


@pytest.mark.parametrize(
    ("target", "dtype", "options", "reason"),
    [
        ("ramp", jnp.int4, {}, "4-bit integers"),
        ("ramp", np.float32, {"custom_call_api_version": 2}, "legacy"),
        ("xla_ffi_python_cpu_callback", np.float32, {}, "XLA's runtime"),
    ],
)
def test_refusals_come_when_compiling(target, dtype, options, reason):
    lowered = jax.jit(lambda x: ramp(x, target, **options)).lower(np.zeros(4, dtype))
    with pytest.raises(jax.errors.JaxRuntimeError, match=reason):
        lowered.compile()


def test_approximate_top_k_is_exact():
    x = normal(3, 200)
    check(
        lambda x: jax.lax.approx_max_k(x, 4),
        lambda x: (-np.sort(-x)[:, :4], np.argsort(-x)[:, :4]),
        x,
    )
    check(
        lambda x: jax.lax.approx_min_k(x, 2, reduction_dimension=0),
        lambda x: (np.sort(x, 0)[:2], np.argsort(x, 0)[:2]),
        x,
    )


def test_rbg_keys_give_the_bits_that_xla_gives():
    def draw(seed):
        return jax.random.bits(jax.random.key(seed, impl="rbg"), (3, 5))

    with jax.default_device(jax.devices("cpu")[0]):
        want = draw(7)
    np.testing.assert_array_equal(on_plait(draw, 7), want)
