"""Runs `retrial decide`."""

import json
import logging
import subprocess
from collections.abc import Mapping
from typing import Any

# Long enough to fetch and compile a strategy on a busy worker.
TIMEOUT_SECONDS = 300

# This logger writes to the task's log.
log = logging.getLogger("airflow.task")


class RetrialError(Exception):
    """retrial is missing, or gave no reply."""


def decide(request: Mapping[str, object], *flags: str) -> dict[str, Any]:
    """The reply to one request."""
    try:
        ended = subprocess.run(
            ["retrial", "decide", *flags],
            input=json.dumps(request, ensure_ascii=False),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        raise RetrialError("there is no `retrial` on this worker's PATH") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RetrialError(str(error)) from error

    said = ended.stderr.strip()
    if ended.returncode != 0:
        raise RetrialError(said or f"it ended with status {ended.returncode}")
    if said:
        log.warning("retrial: %s", said)
    try:
        reply: dict[str, Any] = json.loads(ended.stdout)
    except ValueError as error:
        raise RetrialError(f"its reply is not JSON: {error}") from error
    return reply
