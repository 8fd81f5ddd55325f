"""The XCom keys, besides return values, under which tasks leave word for the page and clients."""

FAILURE = "failure"
"""Why the task failed: class, message and remedy."""

JOB = "cuzk_job"
"""What a task has planned, in the terms that people search by."""

SUBMITTED_RUN = "cuzk_run"
"""The run that a `SubmitProofOperator` waits for."""
