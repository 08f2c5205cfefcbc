"""From the SDK's types to the interface's.

Each value is checked here, because the bindings crash on a wrong one without saying which it was.
"""

from collections.abc import Mapping
from datetime import timedelta

from wit_world.imports import types

from .answer import Answer, Changes, StrategyError, Toleration
from .failure import Resources
from .inputs import MILLISECOND


def answer(given: object) -> types.Answer:
    action: types.Action
    match given:
        case Answer(action="retry"):
            action = types.Action_Retry(_changes(given.changes))
        case Answer(action="ignore"):
            action = types.Action_Ignore()
        case Answer(action="finish"):
            action = types.Action_Finish()
        case Answer(action="terminate"):
            action = types.Action_Terminate()
        case _:
            raise StrategyError(f"`decide` must return retry(), ignore(), finish() or terminate(), not {given!r}")
    return types.Answer(action, _optional_text("note", given.note))


def _changes(given: Changes) -> types.Changes:
    selector = given.node_selector.items()
    return types.Changes(
        delay_ms=_millis("after", given.delay),
        resources=_resources(given.resources),
        set_node_selector=_entries("node_selector", {key: value for key, value in selector if value is not None}),
        remove_node_selector=[_text("node_selector", key) for key, value in selector if value is None],
        tolerations=[_toleration(toleration) for toleration in given.tolerations],
        env=_entries("env", given.env),
        avoid_nodes=[_text("avoid_nodes", node) for node in given.avoid_nodes],
        extensions=_entries("extensions", given.extensions),
    )


def _resources(given: Resources) -> types.Resources:
    return types.Resources(
        memory_bytes=_optional_amount("memory", given.memory),
        millicpus=_optional_amount("millicpus", given.millicpus),
        disk_bytes=_optional_amount("disk", given.disk),
        time_ms=_millis("time", given.time),
        other=[
            types.NamedResource(_text("resources", name), _amount(f"resources[{name}]", amount))
            for name, amount in given.other.items()
        ],
    )


def _toleration(given: Toleration) -> types.Toleration:
    return types.Toleration(
        key=_text("Toleration.key", given.key),
        value=_optional_text("Toleration.value", given.value),
        effect=_optional_text("Toleration.effect", given.effect),
        seconds=_optional_amount("Toleration.seconds", given.seconds, bits=32),
    )


def _entries(name: str, given: Mapping[str, str]) -> list[types.Entry]:
    return [types.Entry(_text(name, key), _text(f"{name}[{key}]", value)) for key, value in given.items()]


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise StrategyError(f"`{name}` must be text, not {value!r}")
    return value


def _optional_text(name: str, value: object) -> str | None:
    return None if value is None else _text(name, value)


def _amount(name: str, value: object, bits: int = 64) -> int:
    if not isinstance(value, int) or value < 0:
        raise StrategyError(f"`{name}` must be a whole number from 0, not {value!r}")
    # What is too large stays very large, for the host to cap.
    return min(value, (1 << bits) - 1)


def _optional_amount(name: str, value: object, bits: int = 64) -> int | None:
    return None if value is None else _amount(name, value, bits)


def _millis(name: str, value: object) -> int | None:
    if value is None:
        return None
    if not isinstance(value, timedelta) or value < timedelta(0):
        raise StrategyError(f"`{name}` must be a timedelta from 0, not {value!r}")
    return value // MILLISECOND
