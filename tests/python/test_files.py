"""Programs and arrays as users save them give what a clean file gives."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from test_cli import in_scratch_folder, plait  # noqa: F401

CLEAN = """module @scale {
  func.func public @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    %factor = stablehlo.constant dense<[1.5, -0.25]> : tensor<2xf32>
    %y = call @times(%x, %factor) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %y : tensor<2xf32>
  }
  func.func private @times(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
    %product = stablehlo.multiply %a, %b : tensor<2xf32>
    return %product : tensor<2xf32>
  }
}
"""
RESULT = "dense<[1.5, -0.5]> : tensor<2xf32>\n"

COMMENTED = '// Größe: "a" {\n' + CLEAN.replace("\n", " // 100% } #1\n") + "// the end"
LOCATED = (
    '#file = loc("C:\\\\modèle.py":3:4)\n'
    + re.sub(r"(stablehlo.*)", r"\1 loc(#call)", CLEAN)
    + '#call = loc(callsite("名前"(#file) at #file))\n'
)
TEXTS = {
    "CRLF": COMMENTED.replace("\n", "\r\n"),
    "CR": COMMENTED.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "comments": COMMENTED,
    "tabs and blank lines": "\n\n" + CLEAN.replace("  ", "\t").replace("\n", " \n\n"),
    "one line": CLEAN.replace("\n", " "),
    "locations": LOCATED,
    "locations from Notepad": "\ufeff" + LOCATED.replace("\n", "\r\n"),
    "aliases": "!pair = tensor<2xf32>\n#factors = dense<[1.5, -0.25]> : tensor<2xf32>\n"
    + CLEAN.replace("tensor<2xf32>", "!pair").replace("dense<[1.5, -0.25]> : !pair", "#factors"),
    "non-ASCII names": CLEAN.replace("@times", '@"ßé"').replace("%factor", "%係数"),
}


@pytest.mark.parametrize("variant", TEXTS)
def test_text(variant):
    Path("модель 1.mlir").write_bytes(TEXTS[variant].encode())
    assert plait("run", "модель 1.mlir", "a.npy") == RESULT


def test_utf16_is_named():
    Path("wide.mlir").write_text(CLEAN, encoding="utf-16")
    assert "is in UTF-16; save it as UTF-8" in plait("run", "wide.mlir", "a.npy", status=2)


@pytest.fixture
def clean():
    Path("clean.mlir").write_text(CLEAN)


def test_archive_with_odd_names_and_big_endian_data(clean):
    np.savez_compressed("données.npz", größe=np.array([1, 2], ">f4"))
    assert plait("run", "clean.mlir", "données.npz") == RESULT


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            [np.zeros((2, 1), "f4")],
            "0 must be tensor<2xf32>: in.npz:arr_0.npy holds tensor<2x1xf32>",
        ),
        ([np.zeros(2, "i4")], "0 must be tensor<2xf32>: in.npz:arr_0.npy holds tensor<2xi32>"),
        ([np.array(["a", "b"])], "0 must be tensor<2xf32>: in.npz:arr_0.npy: NumPy's type '<U1'"),
        ([np.zeros(2, "f4")] * 2, "got 2 inputs, but main takes 1: (tensor<2xf32>)"),
    ],
)
def test_wrong_arrays_are_named(clean, arrays, message):
    np.savez_compressed("in.npz", *arrays)
    assert message in plait("run", "clean.mlir", "in.npz", status=2)


def test_a_small_archive_cannot_fill_memory(clean):
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("arr_0.npy", bytes(40 << 20))
    message = plait("run", "clean.mlir", "bomb.npz", status=2)
    assert "bomb.npz:arr_0.npy: the archive unpacks to more than" in message
    assert "main's arguments take 8" in message
