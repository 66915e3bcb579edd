"""Which releases of JAX are tested, and how Plait gives way when JAX's private API has moved.

Each use of that API serves a named feature. One that cannot be set up is lost by itself, and the
back end starts without it.
"""

import contextlib
import importlib
import warnings
from collections.abc import Iterator
from typing import Any

import jax

# `make test-package` runs the smoke tests on the first and the last.
TESTED = ("0.10.2", "0.12.1")

_lost: dict[str, Exception] = {}


class JaxVersionWarning(RuntimeWarning):
    """Plait has started on a release of JAX that it was not tested with."""


def _advice() -> str:
    return f"Upgrade Plait, or install a release of JAX that it is tested with: {', '.join(TESTED)}"


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _refusal(feature: str, error: Exception) -> NotImplementedError:
    return NotImplementedError(
        f"with JAX {jax.__version__}, Plait lacks {feature} ({_cause(error)}). {_advice()}"
    )


@contextlib.contextmanager
def setting_up(feature: str) -> Iterator[None]:
    """A failure inside loses the feature, and goes no further."""
    try:
        yield
    except Exception as error:
        _lost[feature] = error


@contextlib.contextmanager
def using(feature: str) -> Iterator[None]:
    """Refuses a feature that is lost, and explains a failure that may come from a moved API."""
    if feature in _lost:
        raise _refusal(feature, _lost[feature]) from _lost[feature]
    try:
        yield
    except Exception as error:
        if jax.__version__ in TESTED:
            raise
        if isinstance(error, ImportError | AttributeError):
            raise _refusal(feature, error) from error
        error.add_note(f"JAX {jax.__version__} may have broken Plait's {feature}. {_advice()}")
        raise


def warn_of_losses() -> None:
    """One warning, if the release is untested or a feature is lost."""
    lines = []
    if jax.__version__ not in TESTED:
        lines.append(f"Plait is not tested with JAX {jax.__version__}.")
    lines += [f"Plait starts without {name} ({_cause(error)})." for name, error in _lost.items()]
    if lines:
        message = "\n".join([*lines, _advice()])
        warnings.warn_explicit(message, JaxVersionWarning, "<plait>", 0, "plait")


class ModuleFor:
    """Stands for a module that only one feature needs, and imports it when that is first used."""

    def __init__(self, feature: str, name: str) -> None:
        self._feature, self._name = feature, name

    def __getattr__(self, attribute: str) -> Any:
        with using(self._feature):
            value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value
