"""Write an error strategy for retrial: define `decide` in `strategy.py`.

    def decide(failure: Failure, context: Context) -> Answer:
        return retry() if failure.exit_status == 104 else finish()

A test needs no Wasm: `assert decide(Failure(exit_status=104), Context()) == retry()`.
"""

from .answer import Answer, Changes, StrategyError, Toleration, finish, ignore, retry, terminate
from .context import Context
from .failure import GIB, MIB, Action, Failure, FailureClass, PastFailure, Resources

__all__ = [
    "GIB",
    "MIB",
    "Action",
    "Answer",
    "Changes",
    "Context",
    "Failure",
    "FailureClass",
    "PastFailure",
    "Resources",
    "StrategyError",
    "Toleration",
    "finish",
    "ignore",
    "retry",
    "terminate",
]
