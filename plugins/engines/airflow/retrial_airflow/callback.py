"""Changes a try's pod before it is created, and reads its log before it is deleted."""

from dataclasses import dataclass
from typing import Any

from airflow.providers.cncf.kubernetes.callbacks import KubernetesPodOperatorCallback
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.cncf.kubernetes.pod_generator import PodGenerator
from airflow.providers.cncf.kubernetes.utils.container import container_is_succeeded
from airflow.sdk import Context
from kubernetes.client import ApiException, V1Pod
from urllib3.exceptions import HTTPError

from . import memo
from .command import RetrialError, decide, log

LOG_LINES = 5000
# retrial searches no more of a log than this.
LOG_BYTES = 1024 * 1024
REQUEST_SECONDS = 60


@dataclass(frozen=True)
class Completion:
    """A pod as it was when its container ended, and the end of that container's log."""

    pod: V1Pod
    log: str | None


# The policy runs later in the same process, and takes its try's entry out.
_completions: dict[object, Completion] = {}


def take_completion(context: Context) -> Completion | None:
    """What the callback saw of this try, if its container ended and did not succeed."""
    return _completions.pop(context["ti"].id, None)


class RetrialCallback(KubernetesPodOperatorCallback):
    """Put this class in the operator's `callbacks`, beside a `RetrialPolicy` as its `retry_policy`."""

    @staticmethod
    def on_pod_manifest_created(
        *, pod_request: V1Pod, operator: KubernetesPodOperator, context: Context, **kwargs: Any
    ) -> None:
        """Gives the pod the changes that were decided after the earlier tries."""
        if not (last := memo.load(context)):
            return
        request = {
            "pod": PodGenerator.serialize_pod(pod_request),
            "container": operator.base_container_name,
            "memo": last,
        }
        try:
            changed = PodGenerator.deserialize_model_dict(decide(request, "--next-pod"))
        except RetrialError as error:
            log.warning("retrial could not change the pod, so it runs as the DAG has it: %s", error)
            return
        pod_request.metadata, pod_request.spec = changed.metadata, changed.spec

    @staticmethod
    def on_pod_completion(
        *, pod: V1Pod | None, operator: KubernetesPodOperator, context: Context, **kwargs: Any
    ) -> None:
        """Keeps the pod and its log, since the operator deletes them before it asks the policy."""
        if pod is not None and not container_is_succeeded(pod, operator.base_container_name):
            _completions[context["ti"].id] = Completion(pod, _read_log(pod, operator))


def _read_log(pod: V1Pod, operator: KubernetesPodOperator) -> str | None:
    if not (pod.metadata and pod.metadata.name and pod.metadata.namespace):
        return None
    try:
        # Read as bytes, since the client would parse a log that looks like JSON, and refuse one that is not UTF-8.
        response: Any = operator.client.read_namespaced_pod_log(
            pod.metadata.name,
            pod.metadata.namespace,
            container=operator.base_container_name,
            tail_lines=LOG_LINES,
            _preload_content=False,
            _request_timeout=REQUEST_SECONDS,
        )
        end = b""
        for chunk in response.stream(LOG_BYTES):
            end = (end + chunk)[-LOG_BYTES:]
    except (ApiException, HTTPError) as error:
        log.warning("retrial will decide without the pod's log, which cannot be read: %s", error)
        return None
    return end.decode(errors="replace")
