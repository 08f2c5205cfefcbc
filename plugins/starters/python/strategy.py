"""Waits out network errors, keeps away from nodes that lose pods, and stops at anything else."""

from datetime import timedelta

from retrial_strategy import Answer, Context, Failure, finish, ignore, retry, terminate

# Linux's ECONNRESET, which some tools pass on as their exit status.
CONNECTION_RESET = 104


def decide(failure: Failure, context: Context) -> Answer:
    if failure.limit == "memory" and failure.container is None:
        context.log(f"{failure.task} ran out of memory on attempt {failure.attempt}")
        # `retryOn: OOMKilled` overrides this.
        return terminate()

    if failure.exit_status == CONNECTION_RESET or "Connection reset" in (context.log_tail or ""):
        if failure.attempt > context.param("patience", 3):
            return ignore(note="the network stayed down")
        wait = timedelta(seconds=10 * 2 ** (failure.attempt - 1))
        return retry(after=wait, note="a passing network error")

    if failure.aborted and failure.node is not None:
        return retry(avoid_nodes=[failure.node])

    return finish()
