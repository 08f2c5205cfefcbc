"""Lets retrial decide the retries of a `KubernetesPodOperator`. Give the operator both of these:

    retry_policy=RetrialPolicy(), callbacks=[RetrialCallback]

The package only translates. `retrial decide` classifies the failure, decides, and changes the next pod.
"""

from .callback import RetrialCallback
from .policy import RetrialPolicy

__all__ = ["RetrialCallback", "RetrialPolicy"]
