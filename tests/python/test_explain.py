"""What `explain` says of sources, dataflow and memory, and that names stay text in all of it."""

import itertools
import json
import pickle
import re
import subprocess

import explained
import jax
import jax.numpy as jnp
import pytest
from explained import AWKWARD, all_steps, awkwardly_named, command, details, shaped

import plait

LIBRARY = "import jax\ndef normalize(x):\n    return jax.nn.softmax(x)"


def through_layers():
    """The user's model calls its own jitted helper, which calls an installed library."""
    library = {}
    exec(compile(LIBRARY, "/usr/lib/site-packages/layers.py", "exec"), library)

    @jax.jit
    def helper(x):
        with jax.named_scope("inner"):
            return library["normalize"](x)

    def model(weights, x):
        with jax.named_scope("outer"):
            y = helper(x)
        return {"scores": y @ weights["w"]}

    first = through_layers.__code__.co_firstlineno
    return model, ({"w": shaped(64, 64)}, shaped(64, 64)), (first + 8, first + 12, first + 13)


@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_kernels_map_to_the_users_own_frames(form):
    model, arguments, (in_helper, calls_helper, multiplies) = through_layers()
    report = (
        details(model, *arguments) if form == "text" else plait.explain(model, *arguments).to_dict()
    )
    normalization, product = report["steps"]
    assert normalization["lines"] == [{"file": __file__, "line": in_helper}]
    assert product["lines"] == [{"file": __file__, "line": multiplies}]
    (site,) = normalization["sites"]
    assert site["scope"] == "outer/inner"
    stack, number = [], site["frame"]
    while number is not None:
        frame = report["frames"][number]
        stack.append((frame["function"].split(".")[-1], frame["line"], "is_library" in frame))
        number = frame.get("caller")
    assert stack == [
        ("normalize", 3, True),
        ("helper", in_helper, False),
        ("model", calls_helper, False),
    ]
    assert [read.get("name") for read in product["reads"]] == [None, "weights['w']"]
    assert product["writes"][0]["name"] == "result['scores']"


def test_the_text_gives_lines_scopes_and_reasons():
    model, arguments, (in_helper, calls_helper, multiplies) = through_layers()
    text = command(explained.text_of(model, *arguments)).decode()
    assert (
        f"    at {__file__}:{in_helper}\n"
        f"    called from test_explain.py:{calls_helper}\n"
        "    in outer/inner\n"
    ) in text
    assert (
        f"    reads f32[64,64] from the divide at test_explain.py:{in_helper} "
        f"(from line {calls_helper})\n"
        f"        not fused: the dot_general at test_explain.py:{multiplies} reads each element"
    ) in text
    assert "Operand of a matrix product: 1 read, 16.0 KiB\n" in text


def test_an_error_names_the_users_line():
    program = """func.func @main(%x: tensor<2xf32>) -> tensor<3xf32> {
      %y = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<3xf32>
          loc(callsite("/lib/dist-packages/layers.py":1:1 at "model.py":7:2))
      return %y : tensor<3xf32> }"""
    with pytest.raises(AssertionError, match=r"model\.py:7:2: stablehlo\.reshape"):
        command(program)


def test_a_call_stack_of_any_depth_or_with_a_cycle_is_read():
    frames = "\n".join(f'#s{n} = loc(callsite("a.py":{n + 1}:1 at #s{n + 1}))' for n in range(5000))
    doubled = "\n".join(f"#d{n + 1} = loc(callsite(#d{n} at #d{n}))" for n in range(60))
    program = f"""func.func @main(%x: tensor<9999xf32>) -> tensor<9999xf32> {{
      %y = stablehlo.sine %x : tensor<9999xf32> loc(#s0)
      %z = stablehlo.tanh %y : tensor<9999xf32> loc(#d60)
      return %z : tensor<9999xf32> }}
      #d0 = loc(callsite("b.py":1:1 at #d0))\n{frames}\n{doubled}"""
    (step,) = json.loads(command(program, "--json"))["steps"]
    assert step["lines"] == [{"file": "a.py", "line": 1}, {"file": "b.py", "line": 1}]


REPORTS = {
    "gpt2": lambda: explained.gpt2().to_dict(),
    "pipeline": lambda: explained.pipelined().to_dict(),
    "loops": lambda: json.loads(command(explained.loops(), "--json")),
    "loops on cuda": lambda: json.loads(command(explained.loops(), "--json", "--device", "cuda")),
    "sharded": lambda: json.loads(command(explained.sharded(), "--json")),
}


@pytest.mark.parametrize("name", REPORTS)
def test_every_temporary_that_is_read_has_a_writer_and_a_reason(name):
    report = REPORTS[name]()
    steps = all_steps(report)
    assert [step["id"] for step in steps] == list(range(len(steps)))
    reads = [(step, read) for step in steps for read in step["reads"]]
    for step, read in reads:
        if read["in"] == "temporary" or "from" in read:
            assert "reason" in read, (step["id"], read)
        if "from" in read:
            writer = steps[read["from"]]
            assert writer["id"] < step["id"]
            assert "bodies" in writer or read["buffer"] in [
                own["buffer"] for own in writer["writes"]
            ]
    for total in report["reasons"]:
        own = [read["bytes"] for _, read in reads if read.get("reason") == total["key"]]
        assert (total["reads"], total["bytes"]) == (len(own), sum(own))
    assert report["reasons"]


@pytest.mark.parametrize("name", REPORTS)
def test_buffers_that_live_together_lie_apart(name):
    report = REPORTS[name]()
    steps = all_steps(report)
    for timeline in report["memory"]:
        size = timeline["temporary_bytes"] + timeline["result_bytes"]
        assert all(buffer["offset"] + buffer["bytes"] <= size for buffer in timeline["buffers"])
        for a, b in itertools.combinations(timeline["buffers"], 2):
            together = range(max(a["first"], b["first"]), min(a["last"], b["last"]) + 1)
            # The steps of a resident loop take turns within its one launch.
            if any(steps[at].get("scheduler") != "resident loop" for at in together):
                low, high = sorted((a, b), key=lambda buffer: buffer["offset"])
                assert low["offset"] + low["bytes"] <= high["offset"], (a, b)
    assert report["memory"][0]["buffers"]


def test_a_resident_loop_reads_and_writes_as_one_step():
    steps = all_steps(REPORTS["loops"]())
    (loop,) = (
        step
        for step in steps
        if step.get("scheduler") == "resident loop" and step.get("trips") == 9
    )
    assert [read["from"] for read in steps[-1]["reads"] if "from" in read] == [loop["id"]]
    (carried,) = (read for read in loop["reads"] if read["type"] == "f32[256]")
    assert "stablehlo.multiply" in steps[carried["from"]]["operations"]


def test_a_report_can_be_pickled():
    report = explained.pipelined()
    assert pickle.loads(pickle.dumps(report)).to_html() == report.to_html()


def test_the_command_saves_a_page(tmp_path):
    assert command(explained.loops(), "--html", "-o", tmp_path / "page.html") == b""
    assert (tmp_path / "page.html").read_text().startswith("<!doctype html>")
    for words, message in [(["--json"], b"exclude each other"), (["page.html"], b"with -o")]:
        done = subprocess.run(
            [explained.PROGRAM, "explain", "x", "--html", *words], capture_output=True
        )
        assert done.returncode == 2 and message in done.stderr


def test_names_stay_text_in_json():
    raw = command(awkwardly_named(), "--json")
    report = json.loads(raw.decode())
    assert b"<" not in raw
    product, reduction = report["steps"]
    names = {
        "module": report["name"],
        "file": product["lines"][0]["file"],
        "function": report["frames"][0]["function"],
        "scope": product["sites"][0]["scope"],
        "argument": product["reads"][0]["name"],
        "result": reduction["writes"][0]["name"],
    }
    assert names == {kind: kind + AWKWARD + "\ufffd" * 7 for kind in names}


@pytest.mark.parametrize("source", ["locations", "stage"])
def test_names_stay_on_their_line_in_a_terminal(source):
    text = (
        command(awkwardly_named(), "--schedules").decode()
        if source == "locations"
        else explained.pipelined().text
    )
    assert all(line.isprintable() for line in text.split("\n"))
    assert AWKWARD.replace("\n\x1b", r"\x0a\x1b").replace("\u202e", r"\xe2\x80\xae") in text
    assert source == "stage" or r"{}\xff\xc0\x80\xed\xa0\x80\xe2:7" in text


@pytest.mark.parametrize("device, suffix", [("cpu", "c"), ("opencl", "cl"), ("cuda", "cu")])
def test_no_name_reaches_generated_code(device, suffix, tmp_path):
    """Kernels are cached by their code, so this also lets equal ones be shared."""
    awkward = awkwardly_named()
    plain = re.sub(r"(\\[0-9a-f]{2})+", lambda name: f"n{len(name[0])}{name[0][1:3]}", awkward)
    assert "\\" not in plain
    sources = []
    for program in (awkward, plain):
        command(program, "--device", device, "--emit", tmp_path)
        sources.append((tmp_path / f"kernels.{suffix}").read_bytes())
    assert sources[0] == sources[1]
    assert sources[0].isascii() and b"script" not in sources[0]


def test_an_awkwardly_named_function_runs():
    def fn(named):
        with jax.named_scope(AWKWARD):
            return jnp.cumsum(named[AWKWARD] * 2)

    fn.__name__ = AWKWARD
    arguments = {AWKWARD: jnp.ones(5000)}
    assert jax.jit(fn)(arguments)[-1] == 10000
    step = plait.explain(fn, arguments).to_dict()["steps"][0]
    assert step["reads"][0]["name"] == f"named[{AWKWARD!r}]"
    assert any(AWKWARD in site["scope"] for site in step["sites"])
