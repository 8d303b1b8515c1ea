"""What the generated classes and functions share."""

import asyncio
import functools
import importlib
import inspect
import os
import sys
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pulumi
import pulumi.runtime
import semver
from pulumi.runtime.sync_await import _sync_await

NAME = "@name@"
VERSION = "@version@"
DOWNLOAD_URL = "@download_url@"
BASE_NAME = "@base_name@"
BASE_VERSION = "@base_version@"
PARAMETER = "@parameter@"

FLAGS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}

Result = TypeVar("Result")
# A config key, its default, its type, and the variables that go before the default.
Setting = tuple[str, Any, type[Any], list[str]]


async def package() -> str | None:
    """The engine's reference to this package, if it is made from another by a parameter."""
    if not BASE_NAME:
        return None
    return await pulumi.runtime.register_package(
        base_provider_name=BASE_NAME,
        base_provider_version=BASE_VERSION,
        base_provider_download_url=DOWNLOAD_URL,
        package_name=NAME,
        package_version=VERSION,
        base64_parameter=PARAMETER,
    )


def keep(target: Any, name: str, value: Any) -> None:
    if value is not None:
        pulumi.set(target, name, value)


def default(given: Any, value: Any, kind: type[Any], variables: Iterable[str]) -> Any:
    """What the program gives, else the first of the variables that is set, else the value."""
    if given is not None:
        return given
    for variable in variables:
        if text := os.environ.get(variable):
            try:
                return FLAGS[text.lower()] if kind is bool else kind(text)
            except (KeyError, ValueError):
                # The cause would quote the text, which may be a secret.
                message = f"the environment variable {variable} is not a valid {kind.__name__}"
                raise ValueError(message) from None
    return value


def load_lazily(names: dict[str, Any], homes: Mapping[str, str]) -> None:
    """Gives a module names that are imported on first use. One without a home is a module."""
    others = names.get("__getattr__")

    def find(name: str) -> Any:
        if name not in homes:
            if others:
                return others(name)
            raise AttributeError(f"module {names['__name__']!r} has no attribute {name!r}")
        home = importlib.import_module("." + (homes[name] or name), names["__package__"])
        names[name] = getattr(home, name) if homes[name] else home
        return names[name]

    names["__getattr__"] = find
    names["__all__"] = [name for name in homes if not name.startswith("_")]
    names["__dir__"] = lambda: sorted({*names, *homes})


def read_from_config(names: dict[str, Any], settings: Mapping[str, Setting]) -> None:
    """Gives a module names whose values are the stack's config."""

    def find(name: str) -> Any:
        if name not in settings:
            raise AttributeError(f"module {names['__name__']!r} has no attribute {name!r}")
        key, value, kind, variables = settings[name]
        config = pulumi.Config(NAME)
        getters: dict[type[Any], Any] = {
            bool: config.get_bool,
            int: config.get_int,
            float: config.get_float,
        }
        return default(getters.get(kind, config.get)(key), value, kind, variables)

    names["__getattr__"] = find


class Classes(pulumi.runtime.ResourceModule, pulumi.runtime.ResourcePackage):
    """Makes the object that a reference to a resource stands for."""

    def __init__(self, root: str, paths: Mapping[str, str]) -> None:
        self.root = root
        self.paths = paths

    def version(self) -> Any:
        return semver.VersionInfo.parse(VERSION)

    def construct(self, name: str, typ: str, urn: str) -> Any:
        found: Any = functools.reduce(getattr, self.paths[typ].split("."), sys.modules[self.root])
        return found(name, pulumi.ResourceOptions(urn=urn))

    def construct_provider(self, name: str, typ: str, urn: str) -> Any:
        return self.construct(name, typ, urn)


def register(names: Mapping[str, Any], paths: Mapping[str, str]) -> None:
    classes = Classes(names["__name__"], paths)
    pulumi.runtime.register_resource_package(NAME, classes)
    tokens = (token.split(":") for token in paths if not token.startswith("pulumi:providers:"))
    for owner, module in {(parts[0], parts[1]) for parts in tokens if len(parts) == 3}:
        pulumi.runtime.register_resource_module(owner, module, classes)


def holding(shape: type[Result], values: Mapping[str, Any]) -> Result:
    """An object of the class, without its constructor's checks and defaults."""
    made = object.__new__(shape)
    made.__dict__.update(values)
    return made


def arguments(
    shape: type[Any], placed: Iterable[Any], named: dict[str, Any]
) -> tuple[Any, pulumi.ResourceOptions | None]:
    """A resource takes its inputs as keywords, or as one object before its options."""
    rest = list(placed)
    inputs = None
    if rest and (isinstance(rest[0], shape) or (rest[0] is None and (rest[1:] or "opts" in named))):
        inputs = rest.pop(0)
    elif "args" in named and (isinstance(named["args"], shape) or not hasattr(shape, "args")):
        inputs = named.pop("args")
    given = rest.pop(0) if rest else named.pop("opts", None)
    is_mixed = inputs is not None and (named or not isinstance(inputs, shape))
    if rest or is_mixed or not isinstance(given, pulumi.ResourceOptions | None):
        raise TypeError(f"expected keywords or one {shape.__name__}, and perhaps ResourceOptions")
    if given and (given.urn is not None or given.id is not None):
        return holding(shape, {}), given
    renamed = {"opts_": "opts", "resource_name_": "resource_name"}
    return inputs or shape(**{renamed.get(key, key): it for key, it in named.items()}), given


@dataclass
class Shape:
    """What the schema says of a resource."""

    outputs: list[str]
    json_inputs: list[str]
    secret_inputs: list[str]
    secret_outputs: list[str]
    aliases: list[str]
    replace_on_changes: list[str]

    def properties(self, inputs: Any) -> Any:
        """The inputs in a class that tells Pulumi how to rename keys, with room for the outputs."""
        values = {key: value for key, value in vars(inputs).items() if value is not None}
        for key in values.keys() & self.json_inputs:
            values[key] = pulumi.Output.from_input(values[key]).apply(pulumi.runtime.to_json)
        for key in values.keys() & self.secret_inputs:
            values[key] = pulumi.Output.secret(values[key])
        return holding(type(inputs), dict.fromkeys(self.outputs) | values)

    def options(self, given: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
        ours = pulumi.ResourceOptions(
            version=VERSION,
            plugin_download_url=DOWNLOAD_URL or None,
            additional_secret_outputs=self.secret_outputs or None,
            aliases=[pulumi.Alias(type_=token) for token in self.aliases] or None,
            replace_on_changes=self.replace_on_changes or None,
        )
        return pulumi.ResourceOptions.merge(ours, given)


def as_objects(value: Any, shape: type[Any], depth: int) -> Any:
    """Makes objects of the dictionaries with Python's names that lie `depth` collections deep."""
    if isinstance(value, pulumi.Output) or inspect.isawaitable(value):
        return pulumi.Output.from_input(value).apply(lambda it: as_objects(it, shape, depth))
    if isinstance(value, list | tuple) and depth:
        return [as_objects(item, shape, depth - 1) for item in value]
    if isinstance(value, Mapping) and depth:
        return {key: as_objects(item, shape, depth - 1) for key, item in value.items()}
    if isinstance(value, Mapping) and all(hasattr(shape, key) for key in value):
        return holding(shape, value)
    return value


def ready(shape: type[Result], result: Any) -> Generator[None, None, Result]:
    """Lets a result be awaited, although it is there already."""
    yield from ()
    return holding(shape, vars(result))


def invoke_options(given: Any, kind: Any) -> Any:
    return kind.merge(kind(version=VERSION, plugin_download_url=DOWNLOAD_URL or None), given)


def invoke(token: str, args: Mapping[str, Any], given: Any, result: type | None) -> Any:
    options = invoke_options(given, pulumi.InvokeOptions)
    return pulumi.runtime.invoke(token, args, options, result, package()).value


def invoke_single(token: str, args: Mapping[str, Any], given: Any, result: None) -> Any:
    options = invoke_options(given, pulumi.InvokeOptions)
    return pulumi.runtime.invoke_single(token, args, options, result, package()).value


def invoke_output(token: str, args: Mapping[str, Any], given: Any, result: type | None) -> Any:
    options = invoke_options(given, pulumi.InvokeOutputOptions)
    return pulumi.runtime.invoke_output(token, args, options, result, package())


def invoke_output_single(token: str, args: Mapping[str, Any], given: Any, result: None) -> Any:
    options = invoke_options(given, pulumi.InvokeOutputOptions)
    return pulumi.runtime.invoke_output_single(token, args, options, result, package())


def call(token: str, args: Mapping[str, Any], owner: pulumi.Resource, result: type | None) -> Any:
    return pulumi.runtime.call(token, {"__self__": owner, **args}, owner, result, package())


def call_single(token: str, args: Mapping[str, Any], owner: pulumi.Resource) -> Any:
    return pulumi.runtime.call_single(token, {"__self__": owner, **args}, owner, None, package())


def call_plain(
    token: str, args: Mapping[str, Any], owner: pulumi.Resource, result: type | None
) -> Any:
    """Waits for a method whose schema promises a value that is known and not secret."""
    output = call(token, args, owner, result)

    async def settled() -> Any:
        if not await output.is_known() or await output.is_secret():
            raise RuntimeError(f"the provider answered {token} with an unknown or secret value")
        return await output.future()

    return _sync_await(asyncio.ensure_future(settled()))
