"""What the CI system says about the change, through its variables."""

import os
import re

_TARGET_VARIABLES = (
    "GITHUB_BASE_REF",  # Gitea's runners set GitHub's variables
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "CHANGE_TARGET",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "BITBUCKET_PR_DESTINATION_BRANCH",
)
# (variable, its value when the checkout is a trial merge, the variable that names that merge)
_TRIAL_MERGES = (
    ("GITHUB_REF", r"refs/pull/\d+/merge", "GITHUB_SHA"),
    ("CI_MERGE_REQUEST_EVENT_TYPE", "merged_result", "CI_COMMIT_SHA"),
    ("BUILD_SOURCEBRANCH", r"refs/pull/\d+/merge", "BUILD_SOURCEVERSION"),
)


def target_branch() -> str | None:
    for variable in _TARGET_VARIABLES:
        if branch := os.environ.get(variable):
            return branch.removeprefix("refs/heads/")
    if queued := re.fullmatch(r"refs/heads/gh-readonly-queue/(.+)/pr-\d+-\w+", os.environ.get("GITHUB_REF", "")):
        return queued[1]
    # Paddle's CI. BRANCH alone is too common a name to trust.
    if os.environ.get("GIT_PR_ID") or os.environ.get("AGILE_PULL_ID"):
        return os.environ.get("BRANCH") or None
    return None


def checks_out_target() -> bool:
    return os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target"


def trial_merge() -> str | None:
    """Only the CI system's word counts: an author can make a merge that holds what neither parent does."""
    for variable, pattern, merge in _TRIAL_MERGES:
        if re.fullmatch(pattern, os.environ.get(variable, "")):
            return os.environ.get(merge)
    return None
