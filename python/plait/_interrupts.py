"""Lets Ctrl-C reach the library, whose work would otherwise go on behind the KeyboardInterrupt.

Python runs a handler only when its main thread is free, and notebooks replace handlers at will. So
this installs none: a thread listens on the descriptor that Python writes each signal's number to.
"""

import atexit
import contextlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from ctypes import c_int, py_object, pythonapi

from plait._native import ask

_PURSUIT_MILLISECONDS = 10
_EXIT_PATIENCE_SECONDS = 0.5


class _Listener:
    def __init__(self) -> None:
        self._source, self._sink = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._lock = threading.Lock()
        threading.Thread(target=self._listen, name="plait-interrupts", daemon=True).start()

    def claim(self) -> None:
        """There is one such descriptor, and an event loop's claim comes first."""
        with contextlib.suppress(ValueError):  # only the main thread may
            previous = signal.set_wakeup_fd(self._sink, warn_on_full_buffer=False)
            if previous not in (-1, self._sink):
                signal.set_wakeup_fd(previous)

    def abandon(self) -> None:
        """For the child of a fork, whose signals must not reach its parent."""
        previous = signal.set_wakeup_fd(-1)
        if previous != self._sink:
            signal.set_wakeup_fd(previous)
        os.close(self._source)
        os.close(self._sink)

    def catch_up(self) -> None:
        with self._lock, contextlib.suppress(BlockingIOError):
            numbers = os.read(self._source, 1 << 16)
            # A program with a handler of its own may well mean to go on.
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                for _ in range(numbers.count(signal.SIGINT)):
                    ask("plugin_interrupt_begin", None)
                    os.write(self._sink, b"\0")  # wakes the listener, if this is another thread

    def _listen(self) -> None:
        poller = select.poll()
        poller.register(self._source, select.POLLIN)
        while True:
            is_pursuing = ask("plugin_interrupt_pursue", c_int)
            poller.poll(_PURSUIT_MILLISECONDS if is_pursuing else None)
            self.catch_up()


_listener: _Listener | None = None
_creation = threading.Lock()
_compiling_threads: set[int] = set()


def listen() -> None:
    """Claim the descriptor, if it is free, and act on any Ctrl-C that has come so far."""
    global _listener
    with _creation:
        _listener = _listener or _Listener()
    _listener.claim()
    _listener.catch_up()


@contextlib.contextmanager
def compiling(arguments: object) -> Iterator[None]:
    """An earlier Ctrl-C does not end this compile, and a later one leaves nothing of it behind."""
    listen()
    ask("plugin_expect_compile", None, 1)
    _compiling_threads.add(threading.get_ident())
    try:
        yield
    except KeyboardInterrupt:
        # jaxlib's thread may use the module's context until the process ends, and does not own it.
        pythonapi.Py_IncRef(py_object(arguments))
        ask("plugin_interrupt_compiles", None)
        raise
    except BaseException:
        ask("plugin_expect_compile", None, 0)
        raise
    finally:
        _compiling_threads.discard(threading.get_ident())


@atexit.register
def _end_compiles() -> None:
    if not _listener:
        return
    cancelled = _compiling_threads.copy()
    ask("plugin_interrupt_compiles", None)
    # Python kills a daemon thread that wakes later, and inside jaxlib that aborts the process.
    deadline = time.monotonic() + _EXIT_PATIENCE_SECONDS
    while cancelled & sys._current_frames().keys() and time.monotonic() < deadline:
        time.sleep(0.002)


def _forget_parent() -> None:
    global _listener, _creation
    if _listener:
        _listener.abandon()
    _listener, _creation = None, threading.Lock()
    _compiling_threads.clear()


os.register_at_fork(after_in_child=_forget_parent)
