"""Prints the provider that each installed SDK needs, as a JSON list of [name, version, manifest]."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

STAGES = {"a": "alpha", "b": "beta", "rc": "rc"}


def semantic(version: str) -> str:
    """1.2.0a3 is how Python spells 1.2.0-alpha.3."""
    return re.sub(r"(?<=\d)(a|b|rc)(\d+)$", lambda m: f"-{STAGES[m[1]]}.{m[2]}", version)


def requirements() -> Iterator[tuple[str, str, Any]]:
    # The names of these folders say all that is needed, and importlib.metadata is slow to import.
    for folder in sys.path:
        for record in Path(folder).glob("*.dist-info"):
            module, _, version = record.stem.partition("-")
            manifest = Path(folder, module, "pulumi-plugin.json")
            if manifest.is_file():
                name = module.removeprefix("pulumi_").replace("_", "-")
                yield name, semantic(version), json.loads(manifest.read_bytes())


print(json.dumps(list(requirements())))
