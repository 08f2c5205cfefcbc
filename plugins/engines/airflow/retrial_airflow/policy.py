"""Asks retrial what follows a failed try."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from airflow.providers.cncf.kubernetes.kubernetes_helper_functions import PodLaunchFailedException
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.cncf.kubernetes.pod_generator import PodGenerator
from airflow.providers.cncf.kubernetes.utils.pod_manager import PodNotFoundException
from airflow.sdk import Context, RetryDecision, RetryPolicy
from kubernetes.client import ApiException, V1Pod
from urllib3.exceptions import HTTPError

from . import memo
from .callback import REQUEST_SECONDS, Completion, RetrialCallback, take_completion
from .command import RetrialError, decide, log

Action = Literal["retry", "ignore", "finish", "terminate"]


class RetrialPolicy(RetryPolicy):
    """The `retry_policy` of a `KubernetesPodOperator` that has `RetrialCallback` in its `callbacks`.

    The arguments are retrial's settings of the same names. `max_retries` defaults to the task's `retries`.
    With `state_dir`, each DAG run's decisions are recorded in a folder below it.
    """

    def __init__(
        self,
        strategy: str | os.PathLike[str] | None = None,
        *,
        params: Mapping[str, object] | None = None,
        retry_on: str | Sequence[str] | None = None,
        max_retries: int | None = None,
        max_errors: int | None = None,
        max_aborts: int | None = None,
        retry_delay: str | timedelta | None = None,
        max_retry_delay: str | timedelta | None = None,
        on_fault: Action | None = None,
        resource_limits: Mapping[str, str | int | float] | None = None,
        state_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if max_errors is not None and state_dir is None:
            raise ValueError("max_errors counts the failures of several tasks, so it needs a state_dir that they share")
        settings = {
            "strategy": None if strategy is None else os.fspath(strategy),
            "params": params,
            "retryOn": retry_on,
            "maxRetries": max_retries,
            "maxErrors": max_errors,
            "maxAborts": max_aborts,
            "retryDelay": _duration(retry_delay),
            "maxRetryDelay": _duration(max_retry_delay),
            "onFault": on_fault,
            "resourceLimits": resource_limits,
        }
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self._state_dir = state_dir

    def evaluate(
        self, exception: BaseException, try_number: int, max_tries: int, context: Context | None = None
    ) -> RetryDecision:
        """retrial's decision on the try's pod. Any failure that retrial cannot judge is left to Airflow."""
        if context is None or not isinstance(operator := context["ti"].task, KubernetesPodOperator):
            return RetryDecision.default()
        if RetrialCallback not in operator.callbacks:
            return _left_to_airflow("the operator needs `callbacks=[RetrialCallback]`")
        if (evidence := _evidence(operator, take_completion(context), exception)) is None:
            return _left_to_airflow("the operator has no pod to show")

        ti, last = context["ti"], memo.load(context)
        request = {
            "task": ti.task_id if ti.map_index in (None, -1) else f"{ti.task_id}[{ti.map_index}]",
            "launch": f"{ti.id}-{try_number}",
            "memo": last,
            "maxRetries": operator.retries,
            **evidence,
            **self._settings,
        }
        try:
            reply = decide(request, *self._flags(context))
        except RetrialError as error:
            return _left_to_airflow(str(error))

        decision, summary = reply["decision"], reply["summary"]
        if decision is None:
            return _left_to_airflow(summary)
        if decision["action"] != "retry":
            return RetryDecision.fail(summary)
        if try_number > max_tries:
            return RetryDecision.fail(f"Airflow has no retries left, so it cannot follow this: {summary}")
        memo.save(context, reply["memo"])
        return RetryDecision.retry(timedelta(milliseconds=decision["next"]["delayMs"]), summary)

    def _flags(self, context: Context) -> list[str]:
        if self._state_dir is None:
            return []
        # Named as Airflow names the folders of its logs.
        ti = context["ti"]
        folder = Path(self._state_dir, f"dag_id={ti.dag_id}", f"run_id={quote(ti.run_id, safe='+:')}")
        return [f"--state-dir={folder}"]


def _duration(value: str | timedelta | None) -> str | None:
    return f"{value // timedelta(milliseconds=1)}ms" if isinstance(value, timedelta) else value


def _left_to_airflow(reason: str) -> RetryDecision:
    log.warning("retrial did not decide, so Airflow's own retries apply: %s", reason)
    return RetryDecision.default()


def _evidence(
    operator: KubernetesPodOperator, completion: Completion | None, exception: BaseException
) -> dict[str, object] | None:
    """The part of a request that says what happened."""
    # `remote_pod` is the pod's last state if the operator saw it end, and otherwise its first.
    states = [operator.remote_pod, completion.pod if completion else None, operator.pod]
    seen = [pod for pod in states if pod is not None and pod.status is not None]
    if not seen:
        return None
    failed = [pod for pod in seen if pod.status and pod.status.phase == "Failed"]
    pod = failed[0] if failed else completion.pod if completion else seen[0]

    # The manifest has the deadline that the DAG declared. A deferred task has only the pod.
    declared = (operator.pod_request_obj or pod).spec
    deadline = declared.active_deadline_seconds if declared else None
    return {
        "pod": PodGenerator.serialize_pod(pod),
        "container": operator.base_container_name,
        "log": completion.log if completion else None,
        "time": f"{deadline}s" if deadline else None,
        # After any other error the operator has deleted the pod itself, which the Events would show as an eviction.
        "events": _events(pod, operator) if any(map(_is_lost_pod, _chain(exception))) else None,
    }


def _chain(exception: BaseException | None) -> Iterator[BaseException]:
    """The operator raises a general error while it cleans up, on top of the one that stopped it."""
    while exception is not None:
        yield exception
        exception = exception.__context__


def _is_lost_pod(exception: BaseException) -> bool:
    if isinstance(exception, ApiException):
        return bool(exception.status == 404)
    return isinstance(exception, PodNotFoundException | PodLaunchFailedException)


def _events(pod: V1Pod, operator: KubernetesPodOperator) -> object:
    """Read with the operator's connection, since the worker's own kubeconfig may name another cluster."""
    if not (pod.metadata and pod.metadata.namespace):
        return None
    try:
        events = operator.client.list_namespaced_event(
            pod.metadata.namespace,
            field_selector=f"involvedObject.uid={pod.metadata.uid}",
            _request_timeout=REQUEST_SECONDS,
        )
    except (ApiException, HTTPError) as error:
        log.warning("retrial will decide without the pod's Events, which cannot be read: %s", error)
        return None
    return operator.client.api_client.sanitize_for_serialization(events.items)
