"""Uses every field, import and change of the interface. The task's name says what it is to do."""

import json
import sys
from collections.abc import Callable, Mapping
from datetime import timedelta
from importlib import import_module
from typing import cast

from retrial_strategy import (
    GIB,
    Answer,
    Context,
    Failure,
    Resources,
    StrategyError,
    Toleration,
    finish,
    ignore,
    retry,
    terminate,
)

# What only this language allows, for the cases.yaml beside this file.
EDGES: dict[str | None, Callable[[Context], object]] = {
    "nothing": lambda _: None,
    "uncalled": lambda _: retry,
    "fraction": lambda _: retry(memory=1.5 * GIB + 0.25),
    "negative": lambda _: retry(memory=-1),
    "nan": lambda _: retry(disk=float("nan")),
    "seconds": lambda _: retry(after=cast(timedelta, 10)),
    "number": lambda _: retry(env={"THREADS": cast(str, 4)}),
    "one-node": lambda _: retry(avoid_nodes="node-7"),
    "param": lambda context: finish(note=str(context.param("patience", 3))),
    "library": lambda _: json.loads("{"),
    "late-import": lambda _: import_module("fractions"),
    "exit": lambda _: sys.exit("enough"),
    "unended": lambda _: (print("no newline", end=""), finish())[1],
}


def decide(failure: Failure, context: Context) -> Answer:
    if failure.group == "edge":
        return cast(Answer, EDGES[failure.item](context))
    match failure.task:
        case "retry":
            return retry()
        case "ignore":
            return ignore(note="as asked")
        case "finish":
            return finish(note="as asked")
        case "terminate":
            return terminate(note="as asked")
        case "error":
            raise StrategyError("no idea")
        case "panic":
            raise RuntimeError("out of ideas")
        case "extension":
            return retry(extensions={"colour": "blue"})
        case "change":
            return every_change(failure)
        case "cause":
            context.log(f"cause {show(context.cause)} line {show(context.cause_line)}")
            for past in context.history:
                context.log(f"past {show(past.cause)}")
            return retry(after=context.retry_delay + timedelta(milliseconds=1))
        case "print":
            print("to stdout")
            print("to stderr", file=sys.stderr)
        case _:
            log_inputs(failure, context)
    return finish()


def every_change(failure: Failure) -> Answer:
    return retry(
        note="all changes",
        after=timedelta(milliseconds=1500),
        memory=2 * (failure.resources.memory or 0),
        millicpus=2500,
        disk=10 * GIB,
        time=timedelta(hours=2),
        resources={"nvidia.com/gpu": 2},
        node_selector={"pool": "big", "spot": None},
        tolerations=[Toleration("gpu", "yes", "NoExecute", 60), Toleration("any")],
        env={"MODE": "säfe ✓"},
        avoid_nodes=[failure.node] if failure.node else [],
    )


def log_inputs(failure: Failure, context: Context) -> None:
    context.log(show(failure))
    context.log(f"params {context.params_json}")
    context.log(f"labels {show(context.labels)}")
    context.log(f"log-tail {show(context.log_tail)}")
    context.log(f"retries-left {show(context.retries_left)}")
    context.log(f"ceilings {show(context.ceilings)}")
    for past in context.history:
        context.log(f"past {past.action} {show(past.note)}")
        context.log(show(past.failure))


def show(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return str(value).lower()
        case timedelta():
            return str(value // timedelta(milliseconds=1))
        case Mapping():
            return "[" + ",".join(f"{key}={item}" for key, item in value.items()) + "]"
        case Resources():
            return "/".join(map(show, (value.memory, value.millicpus, value.disk, value.time, value.other)))
        case Failure():
            return "failure " + " ".join(f"{name}={show(field)}" for name, field in fields(value).items())
        case _:
            return str(value)


def fields(failure: Failure) -> dict[str, object]:
    return {
        "exit": failure.exit_status,
        "reason": failure.termination_reason,
        "aborted": failure.aborted,
        "attempt": failure.attempt,
        "class": failure.class_,
        "limit": failure.limit,
        "started": failure.started,
        "container": failure.container,
        "aborts": failure.aborts,
        "task": failure.task,
        "group": failure.group,
        "item": failure.item,
        "node": failure.node,
        "message": failure.message,
        "run-time-ms": failure.run_time,
        "resources": failure.resources,
        "selector": failure.node_selector,
    }
