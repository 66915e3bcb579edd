"""Every use of JAX's private API, so that a new JAX version means reading one file."""

import functools
from pathlib import Path
from typing import Any

from jax._src import config, source_info_util, stages, xla_bridge
from jax._src.interpreters import mlir
from jaxlib import xla_client

PLATFORM = "plait"
_LIBRARY = Path(__file__).with_name("libplait_pjrt.so")


def initialize() -> None:
    """Make the platform known to JAX, which calls this through the entry point. Loads nothing."""
    xla_bridge.register_backend_factory(PLATFORM, _client_if_selected, fail_quietly=True)


def default_device() -> Any:
    """A Plait device: from JAX's client if there is one, else from one that JAX does not list."""
    client = xla_bridge.backends().get(PLATFORM) or _unlisted_client()
    return client.local_devices()[0]


def is_ours(loaded_executable: Any) -> bool:
    return loaded_executable.client.platform == PLATFORM


def _client_if_selected() -> Any:
    # With no platforms named, JAX starts every back end that it knows of.
    if PLATFORM not in (config.jax_platforms.value or "").split(","):
        raise RuntimeError(f"it starts only when named, as in JAX_PLATFORMS={PLATFORM},cpu")
    return _new_client()


def _new_client() -> Any:
    _load()
    return xla_bridge.make_pjrt_c_api_client(PLATFORM)


_unlisted_client = functools.cache(_new_client)


@functools.cache
def _load() -> None:
    xla_client.load_pjrt_plugin_dynamically(PLATFORM, str(_LIBRARY))
    mlir._platforms_with_donation.append(PLATFORM)
    # Operations are credited to the innermost line of user code, which this package is not.
    source_info_util.register_exclusion(f"{_LIBRARY.parent}/")
    _describe_executables_without_hlo()


def _describe_executables_without_hlo() -> None:
    """`compiled.as_text()` wants HLO, which Plait never has; give Plait's own account instead."""
    hlo_text = stages.Executable.as_text

    @functools.wraps(hlo_text)
    def as_text(self: stages.Executable) -> str:
        if is_ours(self.xla_extension_executable()):
            return self.cost_analysis()["text"]
        return hlo_text(self)

    stages.Executable.as_text = as_text  # type: ignore[method-assign]
