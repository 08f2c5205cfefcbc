"""What a strategy proposes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from .failure import Action, Resources


class StrategyError(Exception):
    """Raise this when there is no answer. The user sees its text, and `onFault` answers instead."""


@dataclass(frozen=True)
class Toleration:
    """Lets a pod onto nodes that have a taint."""

    key: str
    """The taint's key."""
    value: str | None = None
    """The taint's value; None tolerates any."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """None tolerates all three."""
    seconds: int | None = None
    """With `NoExecute`: how long the pod may stay once the taint is there."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    """How the next launch differs. `retry` describes the fields."""

    delay: timedelta | None = None
    resources: Resources = field(default_factory=Resources)
    node_selector: Mapping[str, str | None] = field(default_factory=dict)
    tolerations: Sequence[Toleration] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    avoid_nodes: Sequence[str] = ()
    extensions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """What `retry`, `ignore`, `finish` and `terminate` make."""

    action: Action
    note: str | None = None
    """One line that is shown and recorded with the decision."""
    changes: Changes = field(default_factory=Changes)


def retry(
    *,
    note: str | None = None,
    after: timedelta | None = None,
    memory: float | None = None,
    millicpus: float | None = None,
    disk: float | None = None,
    time: timedelta | None = None,
    resources: Mapping[str, int] | None = None,
    node_selector: Mapping[str, str | None] | None = None,
    tolerations: Iterable[Toleration] = (),
    env: Mapping[str, str] | None = None,
    avoid_nodes: Iterable[str] = (),
    extensions: Mapping[str, str] | None = None,
) -> Answer:
    """Launch the task again. Every change but `after` lasts for the task's later launches too.

    Args:
        note: One line for the user.
        after: How long to wait first, in place of `retryDelay`.
        memory: Memory, in bytes. Like the next two it is rounded, so `1.5 * GIB` will do.
        millicpus: Processor time, in thousandths of a core.
        disk: Local disk, in bytes.
        time: How long the launch may take.
        resources: Other amounts by their names in Kubernetes, such as `nvidia.com/gpu`. 0 drops one.
        node_selector: Entries to set, or with None to remove.
        tolerations: Tolerations to add.
        env: Environment variables to set. Names that begin with `RETRIAL_` are taken.
        avoid_nodes: Nodes to keep away from while another will do.
        extensions: Changes that a later release defines. A key that retrial does not know is a fault.
    """
    # A text is iterable too, and would be taken for nodes with names of one letter.
    nodes = (avoid_nodes,) if isinstance(avoid_nodes, str) else tuple(avoid_nodes)
    amounts = Resources(
        memory=_rounded("memory", memory),
        millicpus=_rounded("millicpus", millicpus),
        disk=_rounded("disk", disk),
        time=time,
        other=dict(resources or {}),
    )
    changes = Changes(
        delay=after,
        resources=amounts,
        node_selector=dict(node_selector or {}),
        tolerations=tuple(tolerations),
        env=dict(env or {}),
        avoid_nodes=nodes,
        extensions=dict(extensions or {}),
    )
    return Answer("retry", note, changes)


def ignore(*, note: str | None = None) -> Answer:
    """Give this task up, and go on with the others."""
    return Answer("ignore", note)


def finish(*, note: str | None = None) -> Answer:
    """Start nothing new, let running tasks end, then fail."""
    return Answer("finish", note)


def terminate(*, note: str | None = None) -> Answer:
    """Stop running tasks now, and fail."""
    return Answer("terminate", note)


def _rounded(name: str, amount: float | None) -> int | None:
    try:
        return None if amount is None else round(amount)
    except (TypeError, ValueError, OverflowError):
        raise StrategyError(f"`{name}` must be a finite number, not {amount!r}") from None
