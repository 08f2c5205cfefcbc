"""What a strategy is asked about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

MIB = 1 << 20
GIB = 1 << 30

Action = Literal["retry", "ignore", "finish", "terminate"]
FailureClass = Literal["application", "infrastructure", "configuration"]


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a launch had, a change to that, or the ceilings on it."""

    memory: int | None = None
    """Memory, in bytes."""
    millicpus: int | None = None
    """Processor time, in thousandths of a core."""
    disk: int | None = None
    """Local disk, in bytes."""
    time: timedelta | None = None
    """How long a launch may take."""
    other: Mapping[str, int] = field(default_factory=dict)
    """All else by its name in Kubernetes, such as `nvidia.com/gpu`."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A launch that ended badly. The defaults are for tests: `Failure(exit_status=1, attempt=3)`."""

    exit_status: int | None = None
    """What the task exited with; 128 + the signal if one killed it. 0 is possible, so compare with None."""
    termination_reason: str | None = None
    """Why it ended, such as `OOMKilled` or `Evicted`. None for an ordinary error exit."""
    aborted: bool = False
    """Whether the platform took the pod away or refused it."""
    attempt: int = 1
    """The task's own try, from 1. An aborted launch does not raise it."""
    class_: FailureClass = "application"
    """Whose fault it is: the task's, the platform's, or that of how the task is written."""
    limit: str | None = None
    """The limit that was passed, by the task or by `container`: `memory`, `disk`, `time` or a later one."""
    started: bool = True
    """Whether the task's container ever ran."""
    container: str | None = None
    """The container at fault, if it is known and is not the task's own."""
    aborts: int = 0
    """How many of the task's launches were aborted, this one included."""
    task: str = "task"
    """The task's name, such as `align[liver]`."""
    group: str = "task"
    """The name of its group, such as `align`."""
    item: str | None = None
    """Its item in the group, such as `liver`."""
    node: str | None = None
    """The node that the pod was bound to."""
    message: str | None = None
    """What Kubernetes, or retrial in its place, said."""
    run_time: timedelta | None = None
    """How long the task's container ran."""
    resources: Resources = field(default_factory=Resources)
    """What the launch had."""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    """The launch's node selector."""

    def has_reason(self, name: str) -> bool:
        """Whether the termination reason is `name`, whole and in any letter case, as `retryOn` matches it."""
        return self.termination_reason is not None and self.termination_reason.lower() == name.lower()


@dataclass(frozen=True, kw_only=True)
class PastFailure:
    """An earlier failure of the same task."""

    failure: Failure
    action: Action = "retry"
    """What retrial did about it."""
    note: str | None = None
    """The note of the strategy's answer to it."""
    cause: str | None = None
    """Its cause, named as in `Context.cause`."""
