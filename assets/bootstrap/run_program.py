"""Runs a Python program on the stock Pulumi SDK.

Standard input has lines of JSON: any modules to load while it waits, and then the run's settings.
"""

from __future__ import annotations

import asyncio
import copy
import inspect
import json
import logging
import os
import runpy
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# Exit codes that plumb knows. Zero is left to mean that the program quit half-way.
REPORTED = 32
FINISHED = 99

# Linux refuses to start a process that has a longer variable.
LONGEST_VARIABLE = 120 * 1024

STARTED = time.time_ns()

try:
    import pulumi
    import pulumi.runtime
    from plumb_spare import Spare
except ImportError as missing:
    sys.exit(
        f"{sys.executable} cannot import the Pulumi SDK: {missing}\n"
        "Add `pulumi` to the project's dependencies, and run `plumb install`."
    )


def configure(run: dict[str, Any]) -> None:
    config = json.dumps(run["config"])
    if len(config) < LONGEST_VARIABLE:
        # Where the SDK looks from threads that the program starts.
        os.environ["PULUMI_CONFIG"] = config
        os.environ["PULUMI_CONFIG_SECRET_KEYS"] = json.dumps(run["secret_keys"])
    pulumi.runtime.set_all_config(run["config"], run["secret_keys"])

    known = inspect.signature(pulumi.runtime.Settings.__init__).parameters
    settings = {name: value for name, value in run["settings"].items() if name in known}
    pulumi.runtime.configure(pulumi.runtime.Settings(**settings))


def read_outputs_one_by_one() -> None:
    """The SDK takes every output of a stack reference for unknown once one of them is."""

    def narrowed(read: Any) -> Any:
        def read_one(reference: Any, name: Any) -> Any:
            if not isinstance(name, str):
                return read(reference, name)

            def only_that(outputs: Any) -> Any:
                if not isinstance(outputs, dict):
                    return outputs
                return {key: value for key, value in outputs.items() if key == name}

            view = copy.copy(reference)
            view.outputs = reference.outputs.apply(only_that, True)
            return read(view, name)

        return read_one

    for method in ("get_output", "require_output", "get_output_details"):
        if read := getattr(pulumi.StackReference, method, None):
            setattr(pulumi.StackReference, method, narrowed(read))


def execute(entry: str) -> None:
    if os.path.isdir(entry) and not Path(entry, "__main__.py").exists():
        raise pulumi.RunError(f"{os.getcwd()} has no __main__.py")
    # Imports inside an `apply` run after runpy has taken the folder off the path again.
    sys.path.append(os.getcwd())
    sys.argv = [entry]
    # The SDK reports no source positions for a relative path.
    runpy.run_path(os.path.abspath(entry), run_name="__main__")


def describe(error: Exception) -> str:
    """The traceback from the program's first frame on, if it has one."""
    frames = traceback.extract_tb(error.__traceback__)
    launching = [index for index, frame in enumerate(frames) if "runpy" in frame.filename]
    limit = launching[-1] + 1 - len(frames) if launching else None
    lines = traceback.format_exception(type(error), error, error.__traceback__, limit=limit)
    # Automation API clients look for these words.
    return "Program failed with an unhandled exception:\n" + "".join(lines).rstrip()


def await_run() -> dict[str, Any]:
    spare = Spare(STARTED)
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if isinstance(message, str):
            spare.load(message)
        elif spare.is_current():
            if message["notes"]:
                spare.begin(message["notes"])
            return dict(message)
        else:
            Path(message["notes"]).write_text("!outdated\n", encoding="utf-8")
    sys.exit(0)


def main() -> int:
    run = await_run()
    configure(run)
    if "PLUMB_PLANNED_OUTPUTS" in os.environ:
        read_outputs_one_by_one()

    # Each call to plumb holds a thread until it is answered.
    threads = ThreadPoolExecutor(max_workers=4 * max(run["settings"]["parallel"], 1))
    loop = asyncio.new_event_loop()
    loop.set_default_executor(threads)
    asyncio.set_event_loop(loop)
    # After one failure, asyncio would complain of every output that never resolved.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(lambda: execute(run["entry"])))
    except KeyboardInterrupt:
        # plumb sends this once it has no use for the program, and may never answer its threads.
        os._exit(REPORTED)
    except pulumi.RunError as error:
        pulumi.log.error(str(error))
        return REPORTED
    except Exception as error:  # noqa: BLE001 - whatever the program raises
        pulumi.log.error(describe(error))
        return REPORTED
    finally:
        threads.shutdown()
        loop.close()
    return FINISHED


if __name__ == "__main__":
    sys.exit(main())
