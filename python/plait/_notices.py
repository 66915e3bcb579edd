"""Turns what the library has to say, since it never prints, into Python warnings."""

import ctypes
import warnings


def _warn(_user: int | None, message: bytes) -> None:
    # jaxlib compiles on a thread of its own, so there is no line of the user's to point at.
    warnings.warn_explicit(message.decode(errors="replace"), RuntimeWarning, "<plait>", 0, "plait")


_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)(_warn)
ADDRESS = ctypes.cast(_FUNCTION, ctypes.c_void_p).value or 0
