#!/usr/bin/env python3
"""Says who should look at each failed pod. Its arguments are those of `retrial explain`."""

import json
import subprocess
import sys
from typing import Any

OWNERS = {"application": "author", "configuration": "author", "infrastructure": "platform"}


def explain(arguments: list[str]) -> list[dict[str, Any]]:
    command = ["retrial", "explain", "--json", "--strategy", "adaptive", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    # A failed pod is no error. Bad input is, and retrial has said why on standard error.
    if done.returncode != 0:
        sys.exit(done.returncode)
    return [json.loads(line) for line in done.stdout.splitlines()]


def main() -> None:
    for pod in explain(sys.argv[1:]):
        if pod["outcome"] == "failed":
            why = pod["terminationReason"] or f"exit status {pod['exitStatus']}"
            print(f"{OWNERS[pod['class']]}: {pod['pod']}, {why}, {pod['decision']['action']}")


if __name__ == "__main__":
    main()
