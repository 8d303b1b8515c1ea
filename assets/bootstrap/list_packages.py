"""Prints, as JSON, the provider that each installed SDK needs, and all that has a say in that."""

import json
import re
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

STAGES = {"a": "alpha", "b": "beta", "rc": "rc"}


def semantic(version: str) -> str:
    """1.2.0a3 is how Python spells 1.2.0-alpha.3."""
    return re.sub(r"(?<=\d)(a|b|rc)(\d+)$", lambda m: f"-{STAGES[m[1]]}.{m[2]}", version)


def requirements(folder: Path, sources: list[Path]) -> Iterator[tuple[str, str, Any]]:
    sources += [folder, *folder.glob("*.pth")]
    # The names of these folders say all that is needed, and importlib.metadata is slow to import.
    for record in folder.glob("*.dist-info"):
        module, _, version = record.stem.partition("-")
        manifest = folder / module / "pulumi-plugin.json"
        sources.append(manifest)
        if manifest.is_file():
            name = module.removeprefix("pulumi_").replace("_", "-")
            yield name, semantic(version), json.loads(manifest.read_bytes())


def main() -> None:
    sources = [Path(site.getusersitepackages())]
    own = Path(__file__).resolve().parent
    folders = [Path(it).absolute() for it in sys.path if Path(it) != own]
    providers = [found for folder in folders for found in requirements(folder, sources)]
    # A name that is not UTF-8 must not spoil the JSON.
    names = [str(it).encode(errors="replace").decode() for it in sources]
    print(json.dumps({"providers": providers, "sources": names}))


main()
