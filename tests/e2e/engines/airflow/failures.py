"""One task for each kind of failure that the adapter must translate."""

from pathlib import Path

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG
from kubernetes.client import V1ResourceRequirements
from retrial_airflow import RetrialCallback, RetrialPolicy

SMALL = V1ResourceRequirements(limits={"memory": "100Mi"})
COMMON = {
    "image": "busybox:1.36",
    "cmds": ["sh", "-c"],
    "termination_grace_period": 1,
    "retry_policy": RetrialPolicy(),
    "callbacks": [RetrialCallback],
    "retries": 5,
    "retry_delay": 0,
}


def eat(megabytes):
    return [f"dd if=/dev/zero of=/dev/null bs={megabytes}M count=1 || {{ sleep 1; exit 137; }}"]


def at_first(script):
    return ["test {{ ti.try_number }} != 1 || { " + script + "; }"]


def task(task_id, arguments, **more):
    KubernetesPodOperator(task_id=task_id, arguments=arguments, **(COMMON | more))


with DAG("limits"):
    recorded = {"retry_policy": RetrialPolicy(state_dir=Path.cwd() / "state")}
    mapped = KubernetesPodOperator.partial(task_id="mapped", container_resources=SMALL, **(COMMON | recorded))
    mapped.expand(arguments=[eat(150), eat(250)])
    task("late", at_first("sleep 600"), active_deadline_seconds=30)
    task(
        "logged",
        at_first(r"printf '\377\nMemoryError\n'; sleep 5; exit 1"),
        container_resources=V1ResourceRequirements(requests={"memory": "50Mi"}),
        deferrable=True,
    )
    task("bounded", eat(900), container_resources=SMALL, retries=1, retry_policy=RetrialPolicy(max_retries=5))

with DAG("evictions"):
    task(
        "evicted",
        at_first("echo ready; sleep 600"),
        container_resources=SMALL,
        node_selector={"kubernetes.io/os": "linux"},
        retry_policy=RetrialPolicy(max_retries=0),
    )

with DAG("undecided"):
    task("misspelt", at_first("exit 3"), retry_policy=RetrialPolicy("no-such.wasm"))
    task("uncalled", at_first("exit 3"), callbacks=[])

with DAG("cleared", is_paused_upon_creation=False):
    task("hungry", eat(900), container_resources=SMALL, retry_policy=RetrialPolicy(max_retries=1))
