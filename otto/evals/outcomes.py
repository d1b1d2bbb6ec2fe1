"""The outcomes that a trial can have, as they are written in a report."""

PASSED = "passed"
FAILED = "failed"

# No model could answer.
PROVIDER_FAILURE = "provider_failure"
# The task could not be set up, or Otto itself failed.
HARNESS_FAILURE = "harness_failure"
# The grader crashed or ran out of time.
GRADER_FAILURE = "grader_failure"

# These outcomes say nothing about the agent's work, so --retry-failures runs such trials again.
ERROR_OUTCOMES = (PROVIDER_FAILURE, HARNESS_FAILURE, GRADER_FAILURE)
OUTCOMES = (PASSED, FAILED, *ERROR_OUTCOMES)
