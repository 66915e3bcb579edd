"""The native library that this package carries."""

import ctypes
import functools
from pathlib import Path

VERSION = "0.1.0"
PATH = Path(__file__).with_name("libplait_pjrt.so")


@functools.cache
def library() -> ctypes.CDLL:
    """The package mirrors the library's own structures, so both must be of one release."""
    advice = "reinstall Plait or, in a checkout, run `make build`"
    try:
        opened = ctypes.CDLL(str(PATH))
    except OSError as error:
        raise RuntimeError(f"cannot load Plait's library ({error}): {advice}") from error
    opened.plait_version.restype = ctypes.c_char_p
    if (found := opened.plait_version().decode()) != VERSION:
        raise RuntimeError(f"{PATH} is version {found}, but its package is {VERSION}: {advice}")
    return opened
