"""Rewrites the bytecode that the unit tests read, using jaxlib's serializer."""

from pathlib import Path

from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

HERE = Path(__file__).parent
VERSIONS = {"everything": ["1.0.0", "1.17.0"], "recent": ["1.17.0"], "sharded": ["1.17.0"]}

DEEP_TUPLE = "tuple<" * 200 + ">" * 200
SMALL_PROGRAMS = {
    "refused_operation": """
        func.func @main(%x: tensor<4xf32>) {
          %0 = stablehlo.einsum %x, %x, config = "i,i->"
              : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32> loc("model.py":7:3)
          return
        }""",
    "refused_element": """
        func.func @main(%x: tensor<4xf32>) {
          %0 = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xi2> loc("model.py":8:1)
          return
        }""",
    "refused_shape": "func.func @main(%x: tensor<?x4xf32>) { return }",
    "refused_size": "func.func @main(%x: tensor<4294967296x4294967296xf32>) { return }",
    "refused_rank": f"func.func @main(%x: tensor<{'1x' * 33}f32>) {{ return }}",
    "refused_nesting": f"func.func @main(%x: {DEEP_TUPLE}) {{ return }}",
}


def write(name, text, version):
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        data = stablehlo.serialize_portable_artifact(module, version, True)
    (HERE / f"{name}.mlirbc").write_bytes(data)


if __name__ == "__main__":
    for name, versions in VERSIONS.items():
        for version in versions:
            write(f"{name}.{version}", (HERE / f"{name}.mlir").read_text(), version)
    for name, text in SMALL_PROGRAMS.items():
        write(name, text, "1.17.0")
    write("tiny", (HERE.parent / "errands/tiny.mlir").read_text(), "1.17.0")
