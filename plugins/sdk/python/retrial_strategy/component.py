"""The component's entry point. It alone imports `strategy`, and runs only in Wasm."""

import os
import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property

from componentize_py_types import Err
from wit_world.imports import host, types

import strategy

from . import inputs, outputs
from .answer import StrategyError
from .context import Context
from .failure import PastFailure, Resources


class HostContext(Context):
    """Fetches each part when it is first used, so what a strategy ignores costs nothing."""

    def __init__(self) -> None:
        self.logged = []

    @cached_property
    def params_json(self) -> str:  # type: ignore[override]
        return host.params()

    @cached_property
    def labels(self) -> Mapping[str, str]:  # type: ignore[override]
        return inputs.mapping(host.labels())

    @cached_property
    def history(self) -> Sequence[PastFailure]:  # type: ignore[override]
        return list(map(inputs.past_failure, host.history(), host.past_causes()))

    @cached_property
    def log_tail(self) -> str | None:  # type: ignore[override]
        return host.log_tail()

    @cached_property
    def retries_left(self) -> int | None:  # type: ignore[override]
        return host.retries_left()

    @cached_property
    def ceilings(self) -> Resources:  # type: ignore[override]
        return inputs.resources(host.ceilings())

    @cached_property
    def cause(self) -> str | None:  # type: ignore[override]
        return host.cause()

    @cached_property
    def cause_line(self) -> str | None:  # type: ignore[override]
        return host.cause_line()

    @cached_property
    def retry_delay(self) -> timedelta:  # type: ignore[override]
        return inputs.duration(host.retry_delay_ms())

    def log(self, message: str) -> None:
        host.log(str(message))


class Strategy:
    """componentize-py finds the exported interface by this name."""

    def decide(self, failure: types.Failure) -> types.Answer:
        try:
            try:
                return outputs.answer(strategy.decide(inputs.failure(failure), HostContext()))
            finally:
                # The interpreter never exits, so nothing else would empty these buffers.
                sys.stdout.flush()
                sys.stderr.flush()
        except StrategyError as error:
            raise Err(str(error)) from None
        except (Exception, SystemExit) as error:  # noqa: BLE001
            # A trap has no message: the host reports the last one logged.
            host.log(_describe(error))
            os.abort()


def _describe(error: BaseException) -> str:
    """The exception, and the innermost line that led to it outside the standard library and the SDK."""
    place = ""
    project = os.path.dirname(strategy.__file__) + "/"
    entry = error.__traceback__
    while entry is not None:
        file = entry.tb_frame.f_code.co_filename
        if file.startswith(project) and not file.startswith(os.path.dirname(__file__)):
            place = f" (at {file.removeprefix(project)}:{entry.tb_lineno})"
        entry = entry.tb_next
    late = isinstance(error, ModuleNotFoundError)
    cure = "; import it at the top of strategy.py, so that the build takes it along" if late else ""
    return f"{type(error).__name__}: {error}{place}{cure}"
