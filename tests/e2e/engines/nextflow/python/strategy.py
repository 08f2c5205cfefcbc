"""Gives up on every failure, and says which it was."""

from retrial_strategy import Answer, Context, Failure, ignore


def decide(failure: Failure, context: Context) -> Answer:
    return ignore(note=f"Python saw {failure.exit_status} from {failure.item}")
