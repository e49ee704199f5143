"""What `--fleet` runs, with its options as JSON."""

import json
import logging
import os
import signal
import sys
import warnings
from typing import Any

import tilery


def run(options: dict[str, Any]) -> None:
    os.chdir(options.pop("folder"))
    targets = options.pop("target")
    fleet_devices = {
        name: remote or None for name, _, remote in (text.partition("=") for text in options["fleet_devices"])
    }
    options |= {"fleet_devices": fleet_devices or None, "inputs": options["inputs"] or None}
    options |= {name: options[name] or None for name in ("threads", "trials", "timeout") if name in options}
    if "only_variants" in options:
        where = {
            name: options.pop(name)
            for name in ("inputs", "at", "threads", "fleet", "fleet_devices", "only_variants")
        }
        tilery.compile(target=targets, partition=tilery.backends.Measured(**where), **options)
        return
    plot, as_json = options.pop("plot"), options.pop("json")
    result = tilery.tune(target=targets[0] if targets else None, **options)
    if plot:
        result.plot(plot)
    sys.stdout.write(json.dumps(result.summary, indent=2) + "\n" if as_json else str(result))


def main() -> int:
    logging.basicConfig(format="tilery: %(message)s")
    warnings.showwarning = lambda message, *_: logging.warning("warning: %s", message)
    try:
        run(json.loads(sys.argv[1]))
    except KeyboardInterrupt:
        logging.warning("interrupted; every finished record is saved, and the same command resumes")
        return 128 + signal.SIGINT
    except tilery.Error as error:
        logging.error("error: %s", error)
        return {tilery.Unsupported: 3, tilery.InternalError: 70}.get(type(error), 1)
    return 0


if __name__ == "__main__":
    sys.exit(main())
