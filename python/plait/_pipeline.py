"""Stages on sub-meshes, and functions made of them. The compiler's part is in src/pipeline."""

import contextvars
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from plait._jax_private import PLATFORM
from plait._jax_versions import ModuleFor, using

_FEATURE = "pipelines"

if TYPE_CHECKING:
    from plait import _jax_private_runs as runs
    from plait import _jax_private_stages as private
else:
    runs = ModuleFor(_FEATURE, "plait._jax_private_runs")
    private = ModuleFor(_FEATURE, "plait._jax_private_stages")

DEFAULT_MERGE_BYTES = 16 << 20

_is_tracing = contextvars.ContextVar("is_tracing_a_pipeline", default=False)


class Stage:
    """A function that runs on a mesh. `plait.stage` makes these."""

    def __init__(
        self,
        fn: Callable[..., Any],
        mesh: Mesh,
        name: str,
        donate_argnums: int | Sequence[int] = (),
        places_forwarded: bool = True,
    ) -> None:
        self.fn, self.mesh, self.name = fn, mesh, name
        self._donated, self._places_forwarded = donate_argnums, places_forwarded
        self.__name__ = name

    @functools.cached_property
    def _context(self) -> Any:
        """Inside, a bare PartitionSpec means this mesh, unless its axes are not automatic."""
        if not isinstance(self.mesh, Mesh) or self.mesh.empty:
            raise ValueError(f"stage `{self.name}` needs a Mesh of devices, not {self.mesh}")
        for device in self.mesh.devices.flat:
            if getattr(device, "platform", None) != PLATFORM:
                raise ValueError(f"stage `{self.name}` is on {device!r}, which is no Plait device")
        abstract = self.mesh.abstract_mesh
        return abstract if abstract.are_all_axes_auto else private.NO_MESH

    @functools.cached_property
    def _jitted(self) -> Callable[..., Any]:
        def body(*args: Any, **kwargs: Any) -> Any:
            with jax.sharding.use_abstract_mesh(self._context):
                results = self.fn(*args, **kwargs)
            # JAX would take an argument that is given back as it is around the stage.
            given = {id(x) for x in jax.tree.leaves((args, kwargs)) if self._places_forwarded}
            return jax.tree.map(
                lambda y: private.retype(y, self._context) if id(y) in given else y, results
            )

        body.__name__ = private.jit_name_for(self.name, self.mesh)
        return jax.jit(body, donate_argnums=self._donated)

    @functools.cached_property
    def alone(self) -> "Pipeline":
        """The pipeline of just this stage."""
        return Pipeline(self, donate_argnums=self._donated)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if private.is_eager():
            return self.alone(*args, **kwargs)
        inside, outside = self._context, jax.sharding.get_abstract_mesh()
        args, kwargs = jax.tree.map(lambda x: private.retype(x, inside), (args, kwargs))
        return jax.tree.map(lambda y: private.retype(y, outside), self._jitted(*args, **kwargs))


def stage(
    fn: Callable[..., Any],
    mesh: Mesh,
    *,
    name: str | None = None,
    donate_argnums: int | Sequence[int] = (),
) -> Stage:
    """Place `fn` on the devices of `mesh`, for use in a `plait.pipeline`.

    Inside, it may be sharded over the mesh like any jitted function. Its derivatives run on the
    same devices. Errors and `plait.explain` call it by `name`, which is by default its function's.
    Nothing may use an argument in `donate_argnums` after the call.
    """
    inner = getattr(fn, "func", fn)
    return Stage(fn, mesh, name or getattr(inner, "__name__", type(fn).__name__), donate_argnums)


def _spec_over(mesh: Mesh, parts: np.ndarray[Any, Any]) -> PartitionSpec | None:
    """The spec that gives the device at each place of the mesh that part of each axis, if any."""
    spec = []
    for part in np.moveaxis(parts, -1, 0):
        steps = {a: int(part.take(1, a).flat[0]) for a in range(part.ndim) if part.shape[a] > 1}
        axes = sorted((a for a in steps if steps[a]), key=lambda a: -steps[a])
        spelled = np.zeros_like(part)
        for axis in axes:
            spelled = spelled * part.shape[axis] + np.indices(part.shape)[axis]
        if not np.array_equal(spelled, part):
            return None
        spec.append(tuple(mesh.axis_names[axis] for axis in axes) or None)
    while spec and spec[-1] is None:
        spec.pop()
    return PartitionSpec(*spec)


def _name_sharding(meshes: Sequence[Mesh], devices: list[Any], parts: list[list[int]]) -> Sharding:
    """Over one of the program's meshes if it can be, else over one that is made for it."""
    part_of = dict(zip(devices, parts, strict=True))
    fitting = [mesh for mesh in meshes if set(mesh.devices.flat) == set(devices)]
    for mesh in sorted(fitting, key=lambda mesh: list(mesh.devices.flat) != devices):
        laid_out = np.array([part_of[device] for device in mesh.devices.flat], int)
        spec = _spec_over(mesh, laid_out.reshape(*mesh.devices.shape, len(parts[0])))
        if spec is not None:
            return NamedSharding(mesh, spec)
    counts = [max(column) + 1 for column in zip(*parts, strict=True)]
    names = [f"axis_{axis}" for axis in range(len(counts))]
    ordered = np.array(sorted(devices, key=part_of.__getitem__)).reshape(*counts, -1)
    return NamedSharding(Mesh(ordered, (*names, "copies")), PartitionSpec(*names))


def _sharding_of(x: Any) -> Sharding | None:
    """None for what is free to go wherever it is needed."""
    if isinstance(x, jax.ShapeDtypeStruct):
        return x.sharding
    return x.sharding if getattr(x, "committed", False) else None


def _check_sharding(sharding: Any) -> Any:
    if sharding is not None and (
        sharding.memory_kind != "device" or next(iter(sharding.device_set)).platform != PLATFORM
    ):
        raise ValueError(f"a pipeline's arrays are in Plait's device memory, unlike {sharding}")
    return sharding


class Compiled:
    """A pipeline for arguments of certain types and shardings."""

    def __init__(self, lowering: "private.Lowering", out_tree: Any, merge_bytes: int) -> None:
        with using(_FEATURE):
            self._executable, self._out_tree = lowering.load(merge_bytes), out_tree
            self._runner = runs.Runner(lowering, self._executable, _name_sharding)

    def run(self, leaves: Sequence[Any]) -> Any:
        with using(_FEATURE):
            return self._out_tree.unflatten(self._runner(leaves))

    def cost_analysis(self) -> dict[str, Any]:
        return dict(self._executable.cost_analysis())


class Pipeline:
    """A function made of stages, compiled on its first call. `plait.pipeline` makes these."""

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        out_shardings: Any = None,
        merge_bytes: int = DEFAULT_MERGE_BYTES,
        **jit_options: Any,
    ) -> None:
        if merge_bytes < 0:
            raise ValueError(f"merge_bytes is {merge_bytes}, and cannot be negative")
        functools.update_wrapper(self, fn, updated=())
        self._fn, self._out_shardings, self._merge_bytes = fn, out_shardings, merge_bytes
        self._jitted = jax.jit(fn, **jit_options)
        with using(_FEATURE):
            self._static_numbers, self._static_names = private.static_arguments(
                fn, jit_options.get("static_argnums"), jit_options.get("static_argnames")
            )
        self._compiled: dict[Hashable, Compiled] = {}
        self._derivatives: dict[Hashable, Callable[..., Any]] = {}

    def _flatten(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], Any]:
        """The arrays, and all else about the call."""
        numbers = {at % len(args) for at in self._static_numbers if -len(args) <= at < len(args)}
        static = [(at, args[at]) for at in sorted(numbers)]
        static += [(name, kwargs[name]) for name in self._static_names if name in kwargs]  # type: ignore[misc]
        if static:
            args = [None if at in numbers else x for at, x in enumerate(args)]
            kwargs = {name: x for name, x in kwargs.items() if name not in self._static_names}
        leaves, tree = jax.tree.flatten((tuple(args), kwargs))
        return leaves, (tree, tuple((place, type(x), x) for place, x in static))

    @staticmethod
    def _call(fn: Callable[..., Any], form: Any, *leaves: Any) -> Any:
        tree, static = form
        args, kwargs = tree.unflatten(leaves)
        args = list(args)
        for place, _, value in static:
            (args if isinstance(place, int) else kwargs)[place] = value
        return fn(*args, **kwargs)

    def _lower(self, leaves: Sequence[Any], form: Hashable) -> tuple["private.Lowering", Any]:
        types = [
            jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)
            for aval in map(jax.typeof, leaves)
        ]
        token = _is_tracing.set(True)
        try:
            with jax.set_mesh(None):
                traced = self._call(self._jitted.trace, form, *types)
        finally:
            _is_tracing.reset(token)
        wanted = jax.tree.broadcast(self._out_shardings, traced.out_info, lambda x: x is None)
        given = [_check_sharding(_sharding_of(x)) for x in leaves]
        wanted = [*map(_check_sharding, traced.out_tree.flatten_up_to(wanted))]
        with using(_FEATURE):
            return private.Lowering(traced, given, wanted), traced.out_tree

    def _compile(self, leaves: Sequence[Any], form: Hashable) -> Compiled:
        key = form, private.trace_context(), *map(jax.typeof, leaves), *map(_sharding_of, leaves)
        if (compiled := self._compiled.get(key)) is None:
            compiled = Compiled(*self._lower(leaves, form), self._merge_bytes)
            self._compiled[key] = compiled
        return compiled

    def compile(self, *args: Any, **kwargs: Any) -> Compiled:
        """Compile ahead of a call. A `jax.ShapeDtypeStruct` may stand for an array."""
        return self._compile(*self._flatten(args, kwargs))

    def as_text(self, *args: Any, **kwargs: Any) -> str:
        """The program in the text form, for `plait run` or the C library."""
        return str(self._lower(*self._flatten(args, kwargs))[0].module)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _is_tracing.get() and not private.is_eager():
            return self._fn(*args, **kwargs)
        leaves, form = self._flatten(args, kwargs)
        if private.is_eager():
            return self._compile(leaves, form).run(leaves)
        if form not in self._derivatives:
            self._derivatives[form] = self._differentiable(form)
        return self._derivatives[form](*leaves)

    def _differentiable(self, form: Hashable) -> Callable[..., Any]:
        """Under `jax.grad`, it runs as one pipeline forwards and another backwards."""

        def eagerly(fn: Callable[..., Any]) -> Callable[..., Any]:
            compiled = Pipeline(fn, merge_bytes=self._merge_bytes)

            def call(*args: Any) -> Any:
                if not private.is_eager():
                    raise ValueError(
                        "a pipeline cannot be traced by jax.jit, jax.vmap or the like; "
                        "apply them inside it, to the function that plait.pipeline is given"
                    )
                return compiled(*args)

            return call

        flat = functools.partial(self._call, self._fn, form)
        differentiable = jax.custom_vjp(eagerly(flat))
        differentiable.defvjp(
            eagerly(lambda *leaves: jax.vjp(flat, *leaves)),
            eagerly(lambda pullback, cotangents: pullback(cotangents)),
        )
        return differentiable


def pipeline(
    fn: Callable[..., Any],
    *,
    out_shardings: Any = None,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Sequence[str] | None = None,
    donate_argnums: int | Sequence[int] | None = None,
    donate_argnames: str | Sequence[str] | None = None,
    merge_bytes: int = DEFAULT_MERGE_BYTES,
) -> Pipeline:
    """Compile a function made of stages into one program. Call it like `jax.jit(fn)`.

    Its arguments may live on different devices, and stay there. A result stays where it is
    computed, unless `out_shardings` says otherwise. Transfers between the same devices are merged
    into batches of up to `merge_bytes` for each device; 0 merges none.
    """
    return Pipeline(
        fn,
        out_shardings=out_shardings,
        merge_bytes=merge_bytes,
        static_argnums=static_argnums,
        static_argnames=static_argnames,
        donate_argnums=donate_argnums,
        donate_argnames=donate_argnames,
    )


@functools.lru_cache(maxsize=256)
def _mover(targets: tuple[Sharding, ...], donated: tuple[int, ...]) -> Pipeline:
    def device_put(*arrays: Any) -> Any:
        return arrays

    return Pipeline(device_put, out_shardings=targets, donate_argnums=donated)


def move(arrays: Sequence[Any], targets: Sequence[Sharding], donated: Sequence[bool]) -> Any:
    """`jax.device_put` between processes, as a pipeline that has only transfers."""
    return _mover(tuple(targets), tuple(np.flatnonzero(donated).tolist()))(*arrays)
