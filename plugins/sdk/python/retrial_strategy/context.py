"""What a strategy may ask beyond the failure itself."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar, cast

from .answer import StrategyError
from .failure import PastFailure, Resources

T = TypeVar("T")

# `bool` comes first, since it is a kind of `int`.
_JSON_KINDS = (
    (bool, "true or false"),
    (int, "a number"),
    (float, "a number"),
    (str, "text"),
    (list, "a list"),
    (dict, "a map"),
)


@dataclass(kw_only=True)
class Context:
    """The way to the host. A test makes its own: `Context(log_tail="Connection reset")`."""

    params_json: str = "{}"
    """The task's `params` as JSON text."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The task's labels."""
    history: Sequence[PastFailure] = ()
    """The task's earlier failures, oldest first: the latest 100 at most."""
    log_tail: str | None = None
    """The end of the log of the container at fault: 16 KiB at most. A lost node leaves none."""
    retries_left: int | None = None
    """How many more retries the budgets allow, this one included. None if no budget is set."""
    ceilings: Resources = field(default_factory=Resources)
    """The most that a retry can be given."""
    cause: str | None = None
    """What the task's own error shows, if retrial knows it: `heap`, `memory`, `gpu-memory`, `shm`, `disk`, `time`,
    `transient`, `hardware` or a later one."""
    cause_line: str | None = None
    """The line that shows the cause. Keep it out of a note, which more people can read than the log."""
    retry_delay: timedelta = timedelta(0)
    """The wait that the task's `retryDelay` gives after this attempt."""
    logged: list[str] = field(default_factory=list)
    """For tests: what the strategy has logged."""

    @cached_property
    def params(self) -> Any:
        """The task's `params`, parsed: `{}` if it has none."""
        return json.loads(self.params_json)

    def param(self, name: str, default: T) -> T:
        """One of the `params`, or `default`. One of another kind than `default` is an error that names it."""
        if not isinstance(self.params, dict):
            raise StrategyError(f"params: expected a map, not {self.params_json}")
        value = self.params.get(name)
        if value is None:
            return default
        if (wanted := _kind(default)) not in (None, _kind(value)):
            raise StrategyError(f"params.{name}: expected {wanted}, not {json.dumps(value, ensure_ascii=False)}")
        return cast(T, value)

    def log(self, message: str) -> None:
        """Writes a line that the user sees beside the decision."""
        self.logged.append(message)


def _kind(value: object) -> str | None:
    return next((name for kind, name in _JSON_KINDS if isinstance(value, kind)), None)
