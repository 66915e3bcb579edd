"""The `plait` command, run as a user runs it."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PLAIT_PROGRAM", ROOT / ".venv/bin/plait")).resolve()

ADD = """
func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %sum = stablehlo.add %a, %b : tensor<2xf32>
  return %sum, %a : tensor<2xf32>, tensor<2xf32>
}
"""

QUANTIZED = "tensor<2x!quant.uniform<i32:f32, 0.5>>"

ELEMENTS = {
    "i1": np.bool_,
    "i4": ml_dtypes.int4,
    "i8": np.int8,
    "i64": np.int64,
    "ui16": np.uint16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f64": np.float64,
    "complex<f32>": np.complex64,
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(tmp_path / "cache"))
    Path("add.mlir").write_text(ADD)
    np.save("a.npy", np.float32([1, 2]))
    np.save("b.npy", np.float32([0.5, -4]))


def plait(*words, status=0):
    """Runs the command and gives all that it printed."""
    done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def pass_through(tensor):
    Path("same.mlir").write_text(
        f"func.func @main(%a: {tensor}) -> {tensor} {{ return %a : {tensor} }}"
    )
    plait("run", "same.mlir", "in.npy", "-o", "out.npy")
    return np.load("out.npy")


def checking(expected, name="main"):
    return f"""func.func @{name}() {{
  %one = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %two = stablehlo.add %one, %one : tensor<2xf32>
  check.expect_eq %two, %two : tensor<2xf32>
  check.expect_eq_const %two, dense<{expected}> : tensor<2xf32>
  return
}}
"""


def test_help_and_version():
    assert plait("--help").startswith("Usage: plait run")
    assert plait("--version").startswith("plait 0.")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a command"),
        ("walk add.mlir", "there is no command walk"),
        ("run", "run needs a file"),
        ("run add.mlir --fast", "there is no option --fast"),
        ("run add.mlir -xy", "there is no option -x"),
        ("run add.mlir -o", "-o needs a value"),
        ("run add.mlir --json", "run does not take --json"),
        ("run absent.mlir", "cannot read absent.mlir: No such file"),
        ("run .", "cannot read .: Is a directory"),
        ("run a.npy", "a.npy:1:1: expected a function"),
        ("run add.mlir --device abacus", "abacus"),
        ("run add.mlir a.npy", "got 1 input, but main takes 2: (tensor<2xf32>, tensor<2xf32>)"),
        ("run add.mlir a.npy add.mlir", "argument 1 must be tensor<2xf32>: add.mlir: not a .npy"),
        ("run add.mlir a.npy b.npy -o out.npy", "main gives 2 results"),
        ("explain add.mlir add.mlir", "explain takes one file"),
    ],
)
def test_bad_usage(words, message):
    assert message in plait(*words.split(), status=2)


def test_run_prints_results():
    assert plait("run", "add.mlir", "a.npy", "b.npy", "--device", "cpu").splitlines() == [
        "dense<[1.5, -2.0]> : tensor<2xf32>",
        "dense<[1.0, 2.0]> : tensor<2xf32>",
    ]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(save):
    save("in.npz", z=np.load("b.npy"), a=np.load("a.npy"))
    plait("run", "add.mlir", "in.npz", "-o", "out.npz")
    with np.load("out.npz") as results:
        assert {name: array.tolist() for name, array in results.items()} == {
            "arr_0": [1.5, -2],
            "arr_1": [0.5, -4],
        }


def test_damaged_archives():
    np.savez("in.npz", np.load("a.npy"), np.load("b.npy"))
    sound = Path("in.npz").read_bytes()
    Path("in.npz").write_bytes(sound.replace(np.float32(-4).tobytes(), np.float32(4).tobytes()))
    assert "in.npz:arr_1.npy: CRC error" in plait("run", "add.mlir", "in.npz", status=2)
    Path("in.npz").write_bytes(sound[:-30])
    assert "in.npz: " in plait("run", "add.mlir", "in.npz", status=2)


def test_an_archive_with_a_false_size_or_another_compression():
    np.savez_compressed("in.npz", np.load("a.npy"), np.load("b.npy"))
    damaged = bytearray(Path("in.npz").read_bytes())
    damaged[damaged.rindex(b"PK\1\2") + 24] += 1
    Path("in.npz").write_bytes(damaged)
    assert "arr_1.npy: the zip archive is damaged" in plait("run", "add.mlir", "in.npz", status=2)
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.write("a.npy")
    assert "in.npz:a.npy: it is encrypted, or" in plait("run", "add.mlir", "in.npz", status=2)


def test_no_results_make_an_empty_archive():
    Path("none.mlir").write_text("func.func @main() { return }")
    plait("run", "none.mlir", "-o", "out.npz")
    with np.load("out.npz") as results:
        assert not results.files
    plait("run", "none.mlir", "out.npz")


@pytest.mark.parametrize("output", ["absent/out.npz", "."])
def test_unwritable_output(output):
    assert "cannot write" in plait("run", "add.mlir", "a.npy", "b.npy", "-o", output, status=1)


@pytest.mark.parametrize("element", ELEMENTS)
def test_element_types(element):
    array = np.array([[0, 1, 2], [3, 0, 7]]).astype(ELEMENTS[element])
    np.save("in.npy", array)
    result = pass_through(f"tensor<2x3x{element}>")
    assert result.shape == array.shape
    assert result.dtype == array.dtype or result.dtype.kind == "V"
    assert result.tobytes() == array.tobytes()


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 3, 4)])
@pytest.mark.parametrize(
    ("version", "order", "dtype"), [(1, "F", "<c8"), (2, "C", ">c8"), (3, "F", ">c8")]
)
def test_npy_variants(shape, version, order, dtype):
    values = (np.arange(np.prod(shape, dtype=int)) * (1 - 2j) + 0.1).reshape(shape)
    array = np.array(values, dtype, order=order)
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, array, (version, 0))
    extents = "".join(f"{extent}x" for extent in shape)
    result = pass_through(f"tensor<{extents}complex<f32>>")
    np.testing.assert_array_equal(result, array.astype("<c8"), strict=True)


@pytest.mark.parametrize(
    ("array", "came"), [(np.zeros(3, "f4"), "tensor<3xf32>"), (np.zeros(2), "tensor<2xf64>")]
)
def test_wrong_input(array, came):
    np.save("b.npy", array)
    message = plait("run", "add.mlir", "a.npy", "b.npy", status=2)
    assert f"argument 1 must be tensor<2xf32>: b.npy holds {came}" in message


def test_tokens_need_no_file():
    types = "!stablehlo.token, tensor<2xf32>"
    Path("token.mlir").write_text(
        f"func.func @main(%t: !stablehlo.token, %a: tensor<2xf32>) -> ({types}) {{"
        f"  return %t, %a : {types} }}"
    )
    assert plait("run", "token.mlir", "a.npy") == "dense<[1.0, 2.0]> : tensor<2xf32>\n"


@pytest.mark.parametrize("generic", [False, True])
def test_text_from_jax(generic):
    def function(x):
        total, _ = jax.lax.scan(lambda sum, row: (sum + row, None), x[0], x)
        return jnp.tanh(x @ x.T), jnp.argmax(x, 1), jnp.sort(total)[::-2]

    x = np.random.default_rng(0).normal(size=(4, 5)).astype("f4")
    module = jax.jit(function).lower(x).compiler_ir().operation
    text = module.get_asm(enable_debug_info=True, print_generic_op_form=generic)
    Path("jax.mlir").write_text(text)
    np.save("x.npy", x)
    plait("run", "jax.mlir", "x.npy", "-o", "out.npz")
    x = x.astype("f8")
    with np.load("out.npz") as results:
        np.testing.assert_allclose(results["arr_0"], np.tanh(x @ x.T), atol=1e-5)
        np.testing.assert_array_equal(results["arr_1"], x.argmax(1))
        np.testing.assert_allclose(results["arr_2"], np.sort(x[0] + x.sum(0))[::-2], atol=1e-5)


def test_unsupported_operation_names_the_python_line():
    def function(x):
        return jax.lax.sin(x)

    text = jax.jit(function).lower(np.float32(1)).as_text(debug_info=True)
    Path("odd.mlir").write_text(text.replace("stablehlo.sine", "odd.sine"))
    message = plait("run", "odd.mlir", status=2)
    assert f"test_cli.py:{function.__code__.co_firstlineno + 1}:" in message
    assert "odd.sine : tensor<f32>" in message


@pytest.mark.parametrize("engine", ["reference", "compiled"])
@pytest.mark.parametrize(
    "operation, cause",
    [
        (
            f"uniform_quantize %x : (tensor<2xf32>) -> {QUANTIZED}",
            f"{QUANTIZED}: the operation is not",
        ),
        (f"bitcast_convert %x : (tensor<2xf32>) -> {QUANTIZED}", "quantized types"),
        (
            "dynamic_reshape %x, %n : (tensor<2xf32>, tensor<1xi32>) -> tensor<?xf32>",
            "dynamic shapes",
        ),
        (
            "dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32, #stablehlo.bounds<4>>",
            "dynamic shapes",
        ),
    ],
)
def test_quantized_types_and_dynamic_shapes_are_refused(operation, cause, engine, monkeypatch):
    monkeypatch.setenv("PLAIT_ENGINE", engine)
    Path("odd.mlir").write_text(
        "func.func @main(%x: tensor<2xf32>, %n: tensor<1xi32>) {\n"
        f"%y = stablehlo.{operation}\nreturn }}"
    )
    message = plait("run", "odd.mlir", status=2)
    assert "odd.mlir:2:" in message
    assert cause in message


@pytest.mark.parametrize("engine", ["reference", "compiled"])
@pytest.mark.parametrize("element", ["i8", "ui16", "i32", "ui32", "i64", "ui64"])
def test_mulhi(element, engine, monkeypatch):
    monkeypatch.setenv("PLAIT_ENGINE", engine)
    limits = np.iinfo(element.replace("i", "int"))
    x, y = np.random.default_rng(0).integers(limits.min, limits.max, (2, 99), limits.dtype)
    x[:2] = y[:2] = limits.min, limits.max
    np.save("x.npy", x)
    np.save("y.npy", y)
    tensor = f"tensor<99x{element}>"
    Path("high.mlir").write_text(
        f"func.func @main(%x: {tensor}, %y: {tensor}) -> {tensor} {{"
        f"%r = chlo.mulhi %x, %y : {tensor}, {tensor} -> {tensor} return %r : {tensor} }}"
    )
    plait("run", "high.mlir", "x.npy", "y.npy", "-o", "out.npy")
    assert np.load("out.npy").tolist() == list(x.astype(object) * y.astype(object) >> limits.bits)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_check_names_each_failure(newline):
    cases = [checking([2.0, 4.0], "first"), checking([2.0, 4.5]), checking([2.0, 4.0]), ""]
    Path("cases.mlir").write_text("// -----\n".join(cases), newline=newline)
    failure, summary = plait("check", "cases.mlir", status=1).splitlines()
    assert failure.startswith("FAIL cases.mlir#2: cases.mlir:13:3: ")
    assert "4.5" in failure
    assert summary == "2 passed, 1 failed"


def test_check_passes():
    Path("good.mlir").write_text(checking([2.0, 4.0]))
    assert plait("check", "good.mlir", "good.mlir") == "2 passed, 0 failed\n"


def test_check_inside_a_called_function():
    caller = "func.func @main() { call @inner() : () -> () return }"
    Path("nested.mlir").write_text(checking([2.0, 5.0], "inner") + caller)
    assert "FAIL nested.mlir: nested.mlir:5:3: " in plait("check", "nested.mlir", status=1)


def test_check_goes_on_after_bad_input():
    Path("empty.mlir").touch()
    Path("wrong.mlir").write_text(checking([0.0, 0.0]))
    lines = plait("check", "absent.mlir", "empty.mlir", "add.mlir", "wrong.mlir", status=2)
    assert "FAIL absent.mlir: cannot read" in lines
    assert "there is no function @main" in lines
    assert "@main takes arguments" in lines
    assert lines.endswith("0 passed, 4 failed\n")


def test_explain(monkeypatch):
    monkeypatch.setenv("PLAIT_ENGINE", "reference")
    report = json.loads(plait("explain", "add.mlir", "--json", "--emit", "source"))
    assert (report["kernels"], report["reference_ops"]) == (0, 1)
    assert Path("source/kernels.c").is_file()
    assert "add.mlir:3" in plait("explain", "add.mlir")


@pytest.mark.parametrize(
    ("name", "expected", "surprise"),
    [
        ("new.mlir", [2.0, 4.0], None),
        ("new.mlir", [2.0, 5.0], "unexpected failure: interpret/new.mlir"),
        ("infeed.mlir", [2.0, 4.0], "unexpected pass: interpret/infeed.mlir"),
        ("infeed.mlir", [2.0, 5.0], "unexpected failure: interpret/infeed.mlir"),
    ],
)
def test_conformance_runner_notices_surprises(name, expected, surprise):
    Path("interpret").mkdir()
    Path("interpret", name).write_text(checking(expected))
    runner = [sys.executable, ROOT / "tests/conformance/run.py", "reference", "interpret/*"]
    done = subprocess.run(
        [*runner, "--data", ".", "--program", PROGRAM], capture_output=True, text=True
    )
    assert done.returncode == (1 if surprise else 0)
    assert (surprise or "1 passed, 0 failed") in done.stdout


def test_without_a_compiler_the_evaluator_runs_and_one_line_says_so(monkeypatch):
    monkeypatch.setenv("PLAIT_CC", "no-such-cc")
    monkeypatch.setenv("PLAIT_ENGINE", "auto")
    Path("large.mlir").write_text(ADD.replace("2xf32", "5000xf32"))
    np.save("a.npy", np.arange(5000, dtype=np.float32))
    (line,) = plait("run", "large.mlir", "a.npy", "a.npy", "-o", "out.npz").splitlines()
    assert "install gcc or clang" in line
    np.testing.assert_array_equal(np.load("out.npz")["arr_0"], np.arange(5000) * 2)
    report = json.loads(plait("explain", "large.mlir", "--json").replace(line, ""))
    assert (report["kernels"], report["reference_ops"]) == (0, 1)
    monkeypatch.setenv("PLAIT_ENGINE", "compiled")
    assert "cannot find the C compiler" in plait("explain", "large.mlir", status=1)
