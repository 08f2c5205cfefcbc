"""Keeps retrial's memo of a task in Airflow's task state store, which every worker can reach."""

from airflow.sdk import Context

KEY = "retrial"


def load(context: Context) -> str:
    """The memo of the last decision. It is empty if there is none, or if the task has been cleared since."""
    match context["task_state_store"].get(KEY):
        # Clearing a task keeps its state and its try number, but raises `max_tries`.
        case {"memo": str(memo), "max_tries": max_tries} if max_tries == context["ti"].max_tries:
            return memo
        case _:
            return ""


def save(context: Context, memo: str) -> None:
    """Keeps the memo for the next try."""
    context["task_state_store"].set(KEY, {"memo": memo, "max_tries": context["ti"].max_tries})
