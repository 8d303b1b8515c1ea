"""Loads providers' generated SDKs before the program is known, and hides them until it imports them.

Nothing else is loaded ahead: only of generated code is it known that an import has no effect.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import pulumi.runtime

INSTALLED = ("site-packages", "dist-packages")
REGISTRARS = ("register_resource_package", "register_resource_module")


@dataclass
class Package:
    modules: dict[str, ModuleType] = field(default_factory=dict)
    # The other SDKs that it imports.
    needs: set[str] = field(default_factory=set)
    registrations: list[Callable[[], None]] = field(default_factory=list)


def file_of(module: object) -> str | None:
    # An ordinary access would load a lazy module.
    names = object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
    file = names.get("__file__")
    return file if isinstance(file, str) else None


def is_installed_sdk(name: str) -> bool:
    folder = Path(file_of(sys.modules.get(name)) or "").parent
    return (
        folder.parent.name in INSTALLED
        and (folder / "pulumi-plugin.json").exists()
        and any((folder / helpers).exists() for helpers in ("_utilities.py", "_support.py"))
    )


def stamp(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_ino


class Spare:
    def __init__(self, started: int) -> None:
        self.started = started
        self.hidden: dict[str, Package] = {}
        self.known: dict[str, Package] = {}
        self.stamps: dict[str, tuple[int, int] | None] = {}
        self.is_usable = True
        self.is_waiting = True
        self.notes: str | None = None
        self.seen: set[str] = set()

    def load(self, name: str) -> None:
        """An empty name stands for what is loaded already."""
        if name and self.is_usable:
            self.join_import_system()
            try:
                self.import_and_hide(name)
            except Exception:  # noqa: BLE001 - a new interpreter will say what is wrong
                self.is_usable = False
        hidden = [module for it in self.hidden.values() for module in it.modules.values()]
        files = map(file_of, [*sys.modules.values(), *hidden])
        folders = (it for it in sys.path if it.endswith(INSTALLED))
        for path in {*filter(None, files), *folders} - self.stamps.keys():
            found = self.stamps[path] = stamp(path)
            if found and found[0] > self.started:
                self.is_usable = False

    def import_and_hide(self, name: str) -> None:
        registrars = {it: getattr(pulumi.runtime, it) for it in REGISTRARS}
        for registrar, register in registrars.items():
            setattr(pulumi.runtime, registrar, partial(self.put_off, register))
        gc.disable()
        try:
            # A lazy module loads once it is asked for something.
            hasattr(importlib.import_module(name), "anything")
        finally:
            # The collector would go over all of it again and again, and once more at the exit.
            gc.freeze()
            gc.enable()
            for registrar, register in registrars.items():
                setattr(pulumi.runtime, registrar, register)

        own = name.partition(".")[0]
        loaded = {it for it in sys.modules if "." not in it and is_installed_sdk(it)}
        # Early SDKs read the config as they load.
        if own not in loaded or any(f"{it}.config.vars" in sys.modules for it in loaded):
            self.is_usable = False
        for module in list(sys.modules):
            if (package := module.partition(".")[0]) in loaded:
                self.hidden[package] = self.known.setdefault(package, Package())
                self.hidden[package].modules[module] = sys.modules.pop(module)
        self.known[own].needs |= loaded - {own}

    def put_off(self, register: Callable[..., None], *arguments: Any) -> None:
        package = type(arguments[-1]).__module__.partition(".")[0]
        kept = self.known.setdefault(package, Package())
        kept.registrations.append(partial(register, *arguments))

    def is_current(self) -> bool:
        return self.is_usable and all(stamp(path) == was for path, was in self.stamps.items())

    def begin(self, notes: str) -> None:
        """From now on, the modules that are worth loading ahead are listed in the file `notes`."""
        self.is_waiting = False
        self.notes = notes
        self.join_import_system()
        atexit.register(self.abandon)

    def abandon(self) -> None:
        """Python would take longer to free these modules than most programs take to run."""
        for package in self.known.values():
            for name in package.modules:
                sys.modules.pop(name, None)

    def join_import_system(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if parent := name.rpartition(".")[0]:
            # An SDK looks for all its modules, and loads few. One that is loading looks for its own.
            self.note(parent)
        if name not in self.hidden:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if not spec or not spec.origin or spec.origin != file_of(self.hidden[name].modules[name]):
            return None
        spec.loader = Revealer(self, name, spec.origin)
        return spec

    def note(self, name: str) -> None:
        if not self.notes or name in self.seen:
            return
        self.seen.add(name)
        package, *below = name.split(".")
        if below[:1] != ["config"] and is_installed_sdk(package):
            # A full disk is to cost the next run its head start, and this one nothing.
            with suppress(OSError), open(self.notes, "a", encoding="utf-8") as notes:
                notes.write(f"{name}\n")

    def reveal(self, name: str) -> None:
        package = self.hidden.pop(name)
        sys.modules.update(package.modules)
        for other in sorted(package.needs):
            importlib.import_module(other)
        if not self.is_waiting:
            for register in package.registrations:
                register()


class Revealer(SourceFileLoader):
    def __init__(self, spare: Spare, name: str, path: str) -> None:
        super().__init__(name, path)
        self.spare = spare

    def create_module(self, spec: ModuleSpec) -> Any:
        package = self.spare.hidden.get(self.name)
        return package.modules[self.name] if package else None

    def exec_module(self, module: ModuleType) -> None:
        if self.name in self.spare.hidden:
            self.spare.reveal(self.name)
        else:
            super().exec_module(module)
