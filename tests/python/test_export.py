"""Programs exported as C, built by the compilers that users have, and compared with a run."""

import functools
import os
import platform
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exported import SOURCES, STRICT, assert_same_bits, run_exported, split_like, succeed
from jax import lax
from support import in_fresh_process, normal, on_plait

import plait

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PLAIT_PROGRAM", ROOT / ".venv/bin/plait")).resolve()
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words, status=0):
    done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def check_export(fn, *args, compilers=("gcc -O2",), **options):
    exported = plait.export(fn, *args, name="model", **options)
    exported.save()
    expected = jax.tree.leaves(on_plait(fn, *args))
    for compiler in compilers:
        assert_same_bits(run_exported(".", jax.tree.leaves(args), compiler), expected)
    return exported


def small_model(ids):
    """A causal attention layer and a classifier, with its weights as constants."""
    table, mixer = normal(50, 48), normal(48, 144) / 7
    x = jnp.asarray(table)[ids]
    x = (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    query, key, value = jnp.split(x @ mixer, 3, -1)
    scores = jnp.where(jnp.tri(len(ids), dtype=bool), query @ key.T / 7, -jnp.inf)
    logits = jax.nn.gelu(jax.nn.softmax(scores) @ value) @ table.T
    return {"logits": logits, "best": logits.argmax(-1)}


IDS = np.arange(67, dtype=np.int32) * 7 % 50


def test_a_model_has_the_bits_of_a_run():
    exported = check_export(small_model, IDS, compilers=["gcc -O2", "clang -O2"])
    assert exported.weights is None
    assert re.findall(r"MODEL_(?:IN|OUT)_\w+", exported.header) == [
        "MODEL_IN_IDS",
        "MODEL_OUT_BEST",
        "MODEL_OUT_LOGITS",
    ]
    assert re.search(r"/\* test_export.py:\d+.*dot_general.*\n +LAUNCH\(matmul", exported.source)
    succeed("gcc", "-std=c11", "-pedantic", "-c", "model.c")
    symbols = dict(
        line.split()[::-1][:2] for line in succeed("nm", "model.o").decode().splitlines()
    )
    public = {name for name, kind in symbols.items() if kind.isupper() and kind != "U"}
    needed = {name for name, kind in symbols.items() if kind == "U" and name[0] != "_"}
    assert public == {"model_run", "model_check_weights", "model_signature"}
    assert needed <= {"memcpy", "memcmp", "memset"}
    assert not [name for name, kind in symbols.items() if kind in "bBC"], "it has no state"


@on_x86
@pytest.mark.parametrize(
    ("isa", "compiler"),
    [
        ("neon", "aarch64-linux-gnu-gcc -O2"),
        ("neon", "clang --target=aarch64-linux-gnu -O2 -ffp-contract=fast"),
    ],
)
def test_a_model_runs_on_arm(isa, compiler):
    plait.export(small_model, IDS, name="model", isa=isa, weights="file").save()
    with jax.default_device(jax.devices("cpu")[0]), jax.enable_x64():
        expected = jax.tree.map(np.asarray, jax.jit(small_model)(IDS))
    like = [expected["best"].astype(np.int32), expected["logits"]]
    best, logits = split_like(run_exported(".", [IDS], compiler), like)
    np.testing.assert_array_equal(best, expected["best"])
    np.testing.assert_allclose(logits, expected["logits"], rtol=1e-4, atol=1e-4)


def fusable(x, y):
    """Each function's last product meets a sum, as does a product that has two uses."""
    product, size = x * y, jnp.abs(x)
    values = [product, x / 4, jnp.exp(x), jnp.expm1(y), jnp.log(size), size**y, jnp.cbrt(x)]
    values += [jnp.sin(x * 1e7), jnp.tan(y), jnp.tanh(x), jnp.arctan2(x, y), (x + 1e3) - 1e3]
    return [value + y for value in values], product, jnp.isnan(jnp.sqrt(x)), y[0] * x[0] + 0


def test_no_flag_changes_the_bits():
    x, y = normal(2, 2048)
    compilers = ["gcc -O0", "gcc -Ofast -march=native", "clang -O2 -ffp-contract=fast"]
    check_export(fusable, x, y, compilers=compilers)
    refused = subprocess.run(["clang", "-Ofast", "-c", "model.c"], capture_output=True, text=True)
    assert "Add -fno-fast-math" in refused.stderr
    with pytest.raises(AssertionError, match="flags that change floating-point results"):
        run_exported(".", [x, y], "clang -O1 -fno-signed-zeros")


def test_generic_source_has_the_bits_of_a_generic_run(monkeypatch):
    args = normal(2, 2048)
    Path("a.mlir").write_text(jax.jit(fusable).lower(*args).as_text())
    np.savez("inputs.npz", *args)
    command("export", "a.mlir", "-o", "model.c", "--isa", "generic")
    monkeypatch.setenv("PLAIT_ISA", "generic")
    command("run", "a.mlir", "inputs.npz", "-o", "results.npz")
    compiler = "clang -O1 -march=native -ffp-contract=fast"
    with np.load("results.npz") as expected:
        assert_same_bits(run_exported(".", args, compiler), list(expected.values()))


@on_x86
def test_the_wrong_processor_is_named():
    plait.export(jnp.exp, normal(16), name="model", isa="avx512").save()
    succeed("gcc", *STRICT, "-O2", "-I.", "model.c", SOURCES / "driver.c", "-lm")
    words = ["qemu-x86_64", "-cpu", "Nehalem", "./a.out"]
    done = subprocess.run(words, input=bytes(64), capture_output=True)
    assert (done.returncode, b"lacks the instructions" in done.stderr) == (1, True)
    done = subprocess.run(
        ["aarch64-linux-gnu-gcc", "-E", "model.c"], capture_output=True, text=True
    )
    assert "This file is for x86-64" in done.stderr


def test_loops_branches_and_launches_side_by_side():
    def program(x, trips, small):
        def turn(pair):
            return pair[1][::-1] + 1, pair[0] * 0.5

        def go(state):
            return state[0] + 1, lax.switch(state[0], [turn, lambda pair: pair[::-1]], state[1])

        counted = lax.fori_loop(0, 3, lambda _, pair: turn(pair), (x, -x))
        loops = [lax.while_loop(lambda s, n=n: s[0] < n, go, (0, (x, -x))) for n in trips]
        resident = lax.scan(lambda total, row: (total * 0.9 + row, total), x[:3], x.reshape(-1, 3))
        return counted, loops, resident, [jnp.sort(part) for part in small]

    small = [normal(1500 + 8 * at) for at in range(3)]
    source = check_export(program, normal(90000), np.int32([0, 2, 3]), small).source
    steps = source[source.index("void steps") :]
    for sign in ["trip1 < 3", "is_odd1", "exchange(", "switch (", "resident_loop"]:
        assert sign in steps


def test_donated_arguments_are_replaced_in_place_or_left_alone():
    @functools.partial(jax.jit, donate_argnums=(0, 1, 2, 3), static_argnums=5)
    def step(cache, matrix, first, second, unused, place):
        return cache.at[place].set(first[:8]), matrix @ matrix, second + 1, first * 2

    args = normal(9, 8), normal(40, 40), normal(5000), -normal(5000), np.int32(0)
    exported = plait.export(step, *args, 4, name="model")
    exported.save()
    expected = [np.asarray(result) for result in step(*args, 4)]
    assert_same_bits(run_exported(".", args), expected)
    assert re.findall(r"may replace MODEL_IN_(\w+)", exported.header) == [
        "CACHE",
        "MATRIX",
        "FIRST",
        "SECOND",
    ]


def test_results_beyond_the_caches_need_no_alignment():
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    kibibytes = max([8192, *(int(size.read_text().strip("K\n")) for size in sizes)])

    def program(x):
        return x[0] + jnp.arange(kibibytes * 256 + 1001, dtype=jnp.float32)

    assert "store_streaming" in check_export(program, normal(1)).source


def test_odd_arrays():
    def program(narrow, empty, key):
        constants = np.complex64([1 + 2j, np.nan]), np.array([True, False]), np.zeros((0, 2))
        return narrow, narrow * np.asarray([1, 2, 3], narrow.dtype), empty + 1, constants, key

    check_export(program, normal(3).astype(jnp.bfloat16), np.zeros((2, 0), np.int8), np.uint8(7))
    check_export(lambda: None, compilers=["clang -O2"])


def test_fourier_transforms():
    def program(rows, prime, long, block):
        return jnp.fft.rfft(rows), jnp.fft.ifft(prime), jnp.fft.fft(long), jnp.fft.irfftn(block)

    args = normal(200, 84), normal(70, 67), normal(2, 4099), normal(3, 5, 4).astype(np.complex128)
    with jax.enable_x64():
        check_export(program, *args, compilers=["clang -O1 -ffp-contract=fast"])


def test_two_models_in_a_cpp_program():
    weights = np.arange(64 * 1024, dtype=np.float32).reshape(64, 1024)

    def scale(x):
        return jnp.where(x > 0, x * weights, jnp.sin(x))

    @functools.partial(jax.jit, donate_argnums=0)
    def spin(x):
        return lax.while_loop(lambda x: x >= 1, lambda x: x / 2, x)

    paths = plait.export(scale, weights, weights="file").save() + plait.export(spin, 1.0).save()
    assert [path.name for path in paths] == [
        "scale.c",
        "scale.h",
        "scale.weights",
        "spin.c",
        "spin.h",
    ]
    succeed("gcc", *STRICT, "-O2", "-c", "scale.c", "spin.c")
    succeed(
        "g++", *STRICT, "-std=c++11", "-I.", SOURCES / "calls.cc", "scale.o", "spin.o", "-pthread"
    )
    assert succeed("./a.out") == b"the run was cancelled\n"


def test_the_example_drives_a_model_of_the_shape_of_gpt2():
    table = normal(1000, 512)

    @functools.partial(jax.jit, donate_argnums=(0, 1, 2))
    def gpt2(caches, token, position):
        cache = caches[0][0].at[0, position].set(jnp.asarray(table)[token[0]])
        scores = table @ cache[0, position - 1]
        return {"caches": [(cache,)], "token": scores.argmin()[None], "position": position + 1}

    state = [(np.zeros((1, 20, 512), np.float32),)], np.int32([7]), np.int32(0)
    plait.export(gpt2, *state).save()
    tokens = []
    for _ in range(19):
        results = gpt2(*state)
        state = results["caches"], results["token"], results["position"]
        tokens += np.array(state[1]).tolist()
    Path("gpt2.tokens").write_bytes(b"a".ljust(256, b"\0") * 50257)
    main = ROOT / "examples/gpt2_in_c/main.c"
    succeed("gcc", *STRICT, "-O2", "-I.", main, "gpt2.c", "-lm", "-pthread")
    text, numbers, _ = succeed("./a.out", "19", "7").decode().splitlines()
    assert (text, [int(word) for word in numbers.split()]) == ("a" * 20, tokens)
    assert len(set(tokens)) > 2


def test_large_weights_go_in_a_file():
    weights = normal(300, 256)
    exported = check_export(
        lambda x: (x @ weights, lax.cond(x[0] > 0, jnp.sin, lambda w: w, weights)), normal(300)
    )
    assert exported.weights[:16] == b"PLAITWTS" + (1).to_bytes(8, "little")
    assert exported.weights[64:] == weights.tobytes()
    assert plait.export(lambda x: x @ weights, normal(300), weights="source").weights is None


NAMES = [
    "*/ #error out of a comment /*",
    '"; #error out of a string "',
    "a\\\n#error on a new line",
    "??/",
    "int",
    "NULL",
    "x.y",
    "x_y",
    "x_y_7",
    "\u202e\u00e9%s%n\r",
    "",
    "z" * 5000,
]


def test_names_stay_text():
    def quoted(name):
        return '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'

    parameters = ", ".join(f"%{n}: tensor<f32> loc({quoted(x)})" for n, x in enumerate(NAMES))
    results = ", ".join(f"tensor<f32> {{jax.result_info = {quoted(name)}}}" for name in NAMES)
    body = "".join(
        f"%r{n} = stablehlo.negate %{n} : tensor<f32> loc({quoted(name + 'file' + name)}:1:2)\n"
        for n, name in enumerate(NAMES)
    )
    values = ", ".join(f"%r{n}" for n in range(len(NAMES)))
    Path("names.mlir").write_text(
        f"module @{quoted(NAMES[0])} {{ func.func @main({parameters}) -> ({results}) {{\n"
        f"{body}return {values} : {', '.join(['tensor<f32>'] * len(NAMES))} }} }}"
    )
    assert command("export", "names.mlir", "-o", "f-1.c") == "Wrote f-1.c and f-1.h\n"
    Path("main.c").write_text(
        '#include <stdio.h>\n#include <unistd.h>\n#include "f-1.h"\n'
        "int main(void) { for (int at = 0; at < F_1_ARGUMENT_COUNT; at++)\n"
        'printf("%s|%s|", f_1_signature.arguments[at].name, f_1_signature.results[at].name); }'
    )
    succeed("gcc", *STRICT, "-trigraphs", "main.c", "f-1.c")
    assert succeed("./a.out").decode() == "".join(f"{name}|{name}|" for name in NAMES)
    assert re.fullmatch(r"[ -~\n]*", Path("f-1.c").read_bytes().decode("latin-1"))
    assert {"F_1_IN_INT", "F_1_IN_X_Y", "F_1_IN_X_Y_7", "F_1_IN_X_Y_7_8", "F_1_IN_10"} <= set(
        Path("f-1.h").read_text().split()
    )


def calls_back(x):
    return jax.pure_callback(np.sin, x, x)


def calls_a_handler(x):
    return jax.ffi.ffi_call("my_handler", x)(x)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (calls_back, "a callback to Python cannot be exported"),
        (lambda x: jax.debug.print("{}", x, ordered=True), "a callback to Python"),
        (calls_a_handler, "the FFI handler `my_handler` cannot"),
        (lambda x: jnp.linalg.cholesky(x), "the LAPACK routine `lapack_spotrf_ffi` cannot"),
        (lambda x: jnp.sort(x * 1j), r"stablehlo\.sort .*only Plait's evaluator"),
    ],
)
def test_what_needs_the_runtime_is_refused_with_its_line(fn, message):
    with pytest.raises(NotImplementedError, match=rf"test_export.py:\d+:\d+: .*{message}"):
        plait.export(fn, normal(16, 16))


def refusals_of_several_devices():
    devices = jax.devices()
    mesh = jax.sharding.Mesh(devices, "x")
    split = jax.sharding.PartitionSpec("x")
    total = jax.shard_map(lambda x: lax.psum(x, "x"), mesh=mesh, in_specs=split, out_specs=split)
    stage = plait.stage(jnp.sin, jax.sharding.Mesh(devices[:1], "x"))
    messages = []
    for fn in total, plait.pipeline(lambda x: stage(x)):
        with pytest.raises(NotImplementedError) as raised:
            plait.export(fn, normal(4))
        messages.append(str(raised.value))
    return messages


def test_several_devices_are_refused():
    sharded, pipeline = in_fresh_process(refusals_of_several_devices, PLAIT_DEVICES="cpu:2")
    assert re.search(r"test_export.py:\d+:\d+: stablehlo.all_reduce .* for 2 devices", sharded)
    assert "a pipeline cannot be exported" in pipeline
    Path("a.mlir").write_text(
        """func.func @main(%x: tensor<f32>) -> tensor<f32> {
          %y = stablehlo.negate %x : tensor<f32>
          %z = stablehlo.abs %y {plait.devices = array<i64: 1>} : tensor<f32>
          return %z : tensor<f32>
        }"""
    )
    message = command("export", "a.mlir", "-o", "a.c", status=2)
    assert re.search(r"a.mlir:3:\d+: stablehlo.abs .* a pipeline cannot be exported", message)


def test_bad_usage_writes_nothing():
    Path("a.mlir").write_text(jax.jit(jnp.sin).lower(1.0).as_text())
    for words, message in [
        ([], "needs the name of a C file"),
        (["-o", "a.cc"], "needs the name of a C file"),
        (["-o", '1"a.c'], "cannot name a model"),
        (["-o", "plait.c"], "Plait's own names"),
        (["-o", "a.c", "--isa", "mmx"], "must be generic, sse2"),
        (["-o", "a.c", "--weights", "disk"], "takes source or file"),
        (["-o", "a.c", "--device", "cuda"], "for a CPU, and the device is cuda"),
    ]:
        assert message in command("export", "a.mlir", *words, status=2)
    assert "cannot write absent/a.c" in command("export", "a.mlir", "-o", "absent/a.c", status=1)
    assert os.listdir() == ["a.mlir"]


def test_only_exported_files_are_replaced():
    Path("a.mlir").write_text(jax.jit(jnp.sin).lower(1.0).as_text())
    words = ["export", "a.mlir", "-o", "a.c", "--weights", "file"]
    exported = plait.export(jnp.cos, 1.0, name="a", weights="file")
    for path in exported.save()[1:]:
        command(*words)
        path.write_text("mine")
        assert f"{path} is in the way" in command(*words, status=2)
        with pytest.raises(FileExistsError, match="Plait did not write it"):
            exported.save()
        assert path.read_text() == "mine"
        path.unlink()
        exported.save()


def portable(unused, x, key, y):
    return lax.platform_dependent(x, cpu=jnp.negative, default=jnp.sign) + y


@pytest.mark.parametrize("platforms", [["cpu"], ["tpu", "cpu", "cuda"]])
def test_serialized_exports_of_jax_take_the_arguments_of_their_function(platforms):
    arrays = np.zeros((2, 3), np.int16), normal(3), np.zeros((5, 2), np.uint32), np.float32(1)
    args = (*arrays[:2], jax.random.wrap_key_data(arrays[2]), arrays[3])
    serialized = jax.export.export(jax.jit(portable), platforms=platforms)(*args).serialize()
    Path("f.jax").write_bytes(serialized)
    np.savez("inputs.npz", *arrays)
    command("run", "f.jax", "inputs.npz", "-o", "result.npy")
    np.testing.assert_array_equal(np.load("result.npy"), 1 - arrays[1])
    command("export", "f.jax", "-o", "model.c")
    assert "MODEL_IN_Y = 3" in Path("model.h").read_text()
    assert run_exported(".", arrays) == (1 - arrays[1]).tobytes()
    Path("f.jax").write_bytes(serialized[: len(serialized) // 2])
    assert "damaged or cut short" in command("explain", "f.jax", status=2)


def test_other_exports_of_jax():
    def saved(*shape, platforms=("cpu",)):
        argument = jax.ShapeDtypeStruct(shape, np.float32)
        return jax.export.export(jax.jit(jnp.exp), platforms=platforms)(argument)

    Path("f.bc").write_bytes(saved(3).mlir_module_serialized)
    command("export", "f.bc", "-o", "model.c")
    assert run_exported(".", [np.zeros(3, np.float32)]) == np.ones(3, np.float32).tobytes()
    Path("f.jax").write_bytes(saved(3, platforms=["cuda", "tpu"]).serialize())
    assert "neither cpu nor plait" in command("explain", "f.jax", status=2)
    Path("f.jax").write_bytes(saved(*jax.export.symbolic_shape("n")).serialize())
    assert "tensor<?xf32> is not supported" in command("explain", "f.jax", status=2)
