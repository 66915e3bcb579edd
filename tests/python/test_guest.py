"""Plait inside a Python process, and as a command: Ctrl-C, forks, threads and lack of memory."""

import contextlib
import gc
import os
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from support import in_fresh_process, normal

import plait

PATIENCE = 120  # only a fault makes anything wait this long
ENDLESS = np.int32(-1)
COMMAND = Path(sys.executable).with_name("plait")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def count(limit):
    return jax.lax.while_loop(lambda n: n != limit, lambda n: (n + 1) % 1000, 0)


class Compiler:
    """Like a real one, it has a child and a temporary file. It hangs while told to."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.temporary, self._note = self.folder / "tmp", self.folder / "child"

    def install(self):
        self.temporary.mkdir()
        script = self.folder / "cc"
        script.write_text(
            f'#!/bin/sh\ncd "{self.folder}"; test -e hang || exec cc "$@"\n'
            f': > "$TMPDIR/litter"; sleep {2 * PATIENCE} & echo $! > new; mv new child; wait\n'
        )
        script.chmod(0o700)
        return {"PLAIT_CC": str(script), "TMPDIR": str(self.temporary)}

    @contextlib.contextmanager
    def hanging(self):
        (self.folder / "hang").touch()
        yield
        assert not list(self.temporary.iterdir())
        wait_for(lambda: not is_alive(int(self._note.read_text())))
        self.reset()

    def reset(self):
        (self.folder / "hang").unlink()
        self._note.unlink(missing_ok=True)

    def has_started(self):
        return self._note.exists()


def is_alive(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


def press_ctrl_c(when):
    def press():
        wait_for(when)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()


def is_computing(seconds=0.05):
    """A condition that holds once the process has spent a while on something."""
    start = time.process_time()
    return lambda: time.process_time() - start > seconds


def interrupt_loops():
    count_to = jax.jit(count)
    count_to.lower(ENDLESS).compile()
    for wait in [jax.block_until_ready, np.asarray, lambda _: time.sleep(PATIENCE)]:
        # From the second time on, the run is expected to be short, and the caller does it itself.
        press_ctrl_c(is_computing())
        with pytest.raises(KeyboardInterrupt):
            wait(count_to(ENDLESS))
        assert count_to(np.int32(5)) == 5
        signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does for each cell


def interrupt_compiles():
    compiler = Compiler(Path(os.environ["PLAIT_CC"]).parent)
    with compiler.hanging(), pytest.raises(KeyboardInterrupt):
        press_ctrl_c(compiler.has_started)
        jax.jit(jnp.negative)(np.int32(3))
    assert jax.jit(jnp.negative)(np.int32(3)) == -3

    graph = plait.Graph()
    graph.output(graph.input((4,), np.float32) * 3)
    with compiler.hanging(), pytest.raises(KeyboardInterrupt):
        press_ctrl_c(compiler.has_started)
        graph.compile()
    assert graph.compile()(np.ones(4, np.float32)).tolist() == [3] * 4


def is_idle():
    start = time.process_time()
    time.sleep(0.5)
    return time.process_time() - start < 0.01


def interrupt_before_the_program_arrives():
    def step(x, _):
        return jnp.cumsum(x * x), None

    compiler = Compiler(Path(os.environ["PLAIT_CC"]).parent)
    lowered = jax.jit(lambda x: jax.lax.scan(step, x, length=5000, unroll=True)).lower(normal(8))
    module = weakref.ref(lowered.compiler_ir().context)
    (compiler.folder / "hang").touch()
    send = jax._src.compiler.backend_compile_and_load

    def press_and_send(*args, **kwargs):
        press_ctrl_c(is_computing(0.02))
        return send(*args, **kwargs)

    with (
        mock.patch("jax._src.compiler.backend_compile_and_load", press_and_send),
        pytest.raises(KeyboardInterrupt),
    ):
        lowered.compile()
    del lowered
    jax.clear_caches()
    gc.collect()
    assert module(), "jaxlib is still reading it"
    wait_for(is_idle)
    assert not list(compiler.temporary.iterdir())
    compiler.reset()


def refuse_a_program_that_arrives_late():
    """The order of events that the previous step meets only where serializing is slow."""
    lowered = jax.jit(jnp.invert).lower(np.int32(3))
    with pytest.raises(KeyboardInterrupt), plait._interrupts.compiling(None):
        raise KeyboardInterrupt
    with (
        mock.patch("plait._interrupts.compiling", contextlib.nullcontext),
        pytest.raises(jax.errors.JaxRuntimeError, match="CANCELLED"),
    ):
        lowered.compile()
    assert lowered.compile()(np.int32(3)) == -4


def survive_with_own_handler():
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))

    def interrupt_and_dawdle(x):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.7)
        return x

    assert jax.jit(lambda x: jax.pure_callback(interrupt_and_dawdle, x, x) + 1)(1) == 2
    assert heard


def interrupt_everything():
    signal.alarm(PATIENCE)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    interrupt_loops()
    interrupt_compiles()
    interrupt_before_the_program_arrives()
    refuse_a_program_that_arrives_late()
    survive_with_own_handler()

    # The process ends while another thread compiles.
    compiler = Compiler(Path(os.environ["PLAIT_CC"]).parent)
    (compiler.folder / "hang").touch()

    def compile_in_vain():
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            jax.jit(jnp.square)(np.int32(3))
        time.sleep(0.15)  # longer than Python takes to stop its threads
        (compiler.folder / "unwound").touch()

    plait._interrupts._EXIT_PATIENCE_SECONDS = PATIENCE
    threading.Thread(target=compile_in_vain, daemon=True).start()
    wait_for(compiler.has_started)


def test_ctrl_c_ends_loops_and_compiles(tmp_path):
    compiler = Compiler(tmp_path)
    in_fresh_process(interrupt_everything, **compiler.install())
    assert (tmp_path / "unwound").exists()
    with compiler.hanging():
        pass


def start_command(program, tmp_path, **environment):
    (tmp_path / "program.mlir").write_text(jax.jit(program).lower().as_text())
    return subprocess.Popen(
        [COMMAND, "run", tmp_path / "program.mlir"],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def assert_dies_quietly(command, number):
    command.send_signal(number)
    try:
        assert command.communicate(timeout=PATIENCE) == (None, b"")
    finally:
        command.kill()
    assert command.returncode == -number


@pytest.mark.filterwarnings("ignore:os.fork")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_leaves_nothing(tmp_path, number):
    compiler = Compiler(tmp_path)
    environment = compiler.install()
    with compiler.hanging():
        command = start_command(lambda: count(ENDLESS), tmp_path, **environment)
        wait_for(compiler.has_started)
        assert_dies_quietly(command, number)

    command = start_command(lambda: count(ENDLESS), tmp_path, **environment)
    wait_for(lambda: int(Path(f"/proc/{command.pid}/stat").read_text().split()[13]) > 10)
    assert_dies_quietly(command, number)


def in_child(work):
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        signal.alarm(PATIENCE)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def fork_in_mid_run():
    x = normal(300, 300)
    square = jax.jit(lambda x: x @ x)
    expected = np.asarray(square(x))
    saved = serialize_executable.serialize(square.lower(x).compile())
    unfinished = jax.jit(count)(ENDLESS)

    def work():
        with pytest.raises(jax.errors.JaxRuntimeError, match="forked before this was computed"):
            unfinished.block_until_ready()
        np.testing.assert_array_equal(square(x), expected)
        with pytest.raises(RuntimeError, match="cannot compile in the child of a fork"):
            jax.jit(jnp.negative)(x)
        with pytest.raises(RuntimeError, match="cannot compile in the child of a fork"):
            serialize_executable.deserialize_and_load(*saved)
        graph = plait.Graph()
        graph.output(graph.input((4,), np.float32) * 5)
        assert graph.compile()(np.ones(4, np.float32)).tolist() == [5] * 4

    in_child(work)

    def interrupt_only_the_child():
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    in_child(interrupt_only_the_child)
    time.sleep(0.6)
    assert not unfinished.is_ready()


def test_the_child_of_a_fork_works_or_says_why_not():
    in_fresh_process(fork_in_mid_run)


@contextlib.contextmanager
def spare_memory(size):
    usual = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


def test_lack_of_memory_is_an_exception_and_passes():
    size = 1 << 28
    big = np.broadcast_to(np.float32(1), size)
    result = jax.jit(lambda x: jnp.arange(size) + x).lower(1).compile()
    temporary = jax.jit(lambda x: jnp.sort(jnp.arange(size) * x)[5]).lower(1).compile()
    graph = plait.Graph()
    graph.output(graph.input((size,), np.float32).sum())
    total = graph.compile()
    with spare_memory(size):
        for attempt in (lambda: result(1), lambda: temporary(1), lambda: jax.device_put(big)):
            with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.* bytes"):
                attempt().block_until_ready()
        with pytest.raises(MemoryError):
            total(big)
    assert jax.jit(lambda x: (jnp.arange(1000) + x).sum())(1) == 500500


def test_many_threads_compile_and_call():
    shared = jax.jit(lambda x, w: (x @ w).sum(1))
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    weights = jax.device_put(np.eye(96, dtype=np.float32))

    def work(number):
        own = jax.jit(lambda x: x * (number % 3))
        x = jax.device_put(np.full((96, 96), number, np.float32))
        for trip in range(1, 60):
            x = step(x)
            assert (
                np.asarray(own(shared(x, weights))) == (number + trip) * 96 * (number % 3)
            ).all()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
