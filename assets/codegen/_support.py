"""What the generated classes and functions share."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pulumi
import pulumi.runtime

NAME = "@name@"
VERSION = "@version@"
DOWNLOAD_URL = "@download_url@"
BASE_NAME = "@base_name@"
BASE_VERSION = "@base_version@"
PARAMETER = "@parameter@"

FLAGS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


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


def arguments(
    shape: type[Any], placed: Iterable[Any], named: dict[str, Any]
) -> tuple[Any, pulumi.ResourceOptions | None]:
    """A resource takes its inputs as keywords, or as one object before its options."""
    rest = list(placed)
    if rest and isinstance(rest[0], shape):
        inputs = rest.pop(0)
    elif isinstance(named.get("args"), shape):
        inputs = named.pop("args")
    else:
        inputs = shape(**{key: named.pop(key) for key in list(named) if key != "opts"})
    given = rest.pop(0) if rest else named.pop("opts", None)
    if rest or named or not isinstance(given, pulumi.ResourceOptions | None):
        raise TypeError(f"expected keywords or one {shape.__name__}, and perhaps ResourceOptions")
    return inputs, given


def properties(
    shape: type[Any], inputs: Mapping[str, Any], secrets: Iterable[str], outputs: Iterable[str]
) -> Any:
    """Inputs in the form whose types tell Pulumi how to rename keys, with room for the outputs."""
    made = object.__new__(shape)
    made.__dict__.update(dict.fromkeys(outputs), **inputs)
    made.__dict__.update({key: pulumi.Output.secret(inputs[key]) for key in secrets if key in inputs})
    return made


def options(
    given: pulumi.ResourceOptions | None,
    secrets: list[str],
    aliases: Iterable[str],
    replacing: list[str],
) -> pulumi.ResourceOptions:
    ours = pulumi.ResourceOptions(
        version=VERSION,
        plugin_download_url=DOWNLOAD_URL or None,
        additional_secret_outputs=secrets,
        aliases=[pulumi.Alias(type_=token) for token in aliases] or None,
        replace_on_changes=replacing or None,
    )
    return pulumi.ResourceOptions.merge(ours, given)


def invoke(
    token: str, args: Mapping[str, Any], given: pulumi.InvokeOptions | None, result: type
) -> Any:
    ours = pulumi.InvokeOptions(version=VERSION, plugin_download_url=DOWNLOAD_URL or None)
    merged = pulumi.InvokeOptions.merge(ours, given)
    return pulumi.runtime.invoke(token, args, merged, result, package()).value


def invoke_output(
    token: str, args: Mapping[str, Any], given: pulumi.InvokeOptions | None, result: type
) -> pulumi.Output[Any]:
    ours = pulumi.InvokeOutputOptions(version=VERSION, plugin_download_url=DOWNLOAD_URL or None)
    merged = pulumi.InvokeOutputOptions.merge(ours, given)
    return pulumi.runtime.invoke_output(token, args, merged, result, package())
