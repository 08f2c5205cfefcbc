"""From the interface's types to the SDK's."""

from datetime import timedelta
from typing import cast

from wit_world.imports import types

from .failure import Action, Failure, FailureClass, PastFailure, Resources

MILLISECOND = timedelta(milliseconds=1)
_LONGEST_MS = timedelta.max // MILLISECOND


def failure(given: types.Failure) -> Failure:
    return Failure(
        exit_status=given.exit_status,
        termination_reason=given.termination_reason,
        aborted=given.aborted,
        attempt=given.attempt,
        class_=cast(FailureClass, given.class_.name.lower()),
        limit=given.limit,
        started=given.started,
        container=given.container,
        aborts=given.aborts,
        task=given.task,
        group=given.group,
        item=given.item,
        node=given.node,
        message=given.message,
        run_time=_duration(given.run_time_ms),
        resources=resources(given.resources),
        node_selector=mapping(given.node_selector),
    )


def past_failure(given: types.PastFailure, cause: str | None) -> PastFailure:
    action = cast(Action, given.action.name.lower())
    return PastFailure(failure=failure(given.failure), action=action, note=given.note, cause=cause)


def resources(given: types.Resources) -> Resources:
    return Resources(
        memory=given.memory_bytes,
        millicpus=given.millicpus,
        disk=given.disk_bytes,
        time=_duration(given.time_ms),
        other={resource.name: resource.amount for resource in given.other},
    )


def mapping(entries: list[types.Entry]) -> dict[str, str]:
    return {entry.key: entry.value for entry in entries}


def duration(millis: int) -> timedelta:
    return min(millis, _LONGEST_MS) * MILLISECOND


def _duration(millis: int | None) -> timedelta | None:
    return None if millis is None else duration(millis)
