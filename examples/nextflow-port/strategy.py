"""The errorStrategy closure of main.nf."""

from datetime import timedelta

from retrial_strategy import Answer, Context, Failure, finish, ignore, retry

BAD_DATA = 65
BUSY = 75


def decide(failure: Failure, context: Context) -> Answer:
    # The closure asks for 137, which an evicted pod exits with too.
    if failure.limit == "memory":
        return retry(note="it needs more memory")
    if failure.exit_status == BUSY:
        wait = timedelta(milliseconds=200 * 2 ** (failure.attempt - 1))
        return retry(after=wait, note="the archive is busy")
    if failure.exit_status == BAD_DATA:
        return ignore(note=f"{failure.item} is corrupt")
    return finish()
