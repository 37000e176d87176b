"""The variables that child processes inherit."""

import os
from collections.abc import Mapping

# A hook exports these, and they would point every git command at the user's repository.
_GIT_LOCATION = frozenset(
    f"GIT_{name}"
    for names in (
        ("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE", "CONFIG"),
        ("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "GRAFT_FILE", "SHALLOW_FILE"),
    )
    for name in names
)
# With these, both sides would import from the user's checkout, or install into the user's Python.
_PYTHON_LOCATION = frozenset({"PYTHONPATH", "PYTHONHOME", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_PROJECT_ENVIRONMENT"})
_FORGE_PREFIXES = ("GITHUB_", "GH_", "GITLAB_", "GITEA_", "FORGEJO_", "CI_", "ACTIONS_", "SYSTEM_", "SEATRIAL_")
# GitLab repeats its job token in these.
_TOKEN_ALIASES = frozenset({"CI_REPOSITORY_URL", "CI_REGISTRY_PASSWORD", "CI_DEPENDENCY_PROXY_PASSWORD"})


def _is_token(name: str) -> bool:
    return name.upper().endswith(("_TOKEN", "_ACCESSTOKEN")) or name in _TOKEN_ALIASES


def is_forge_token(name: str) -> bool:
    """Other tokens reach a step whose `env` asks for them. These never do, since the change writes that `env`."""
    return _is_token(name) and name.upper().startswith(_FORGE_PREFIXES)


def without_tokens() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _is_token(name)}


def inherited() -> dict[str, str]:
    hidden = _GIT_LOCATION | _PYTHON_LOCATION
    return {name: value for name, value in without_tokens().items() if name not in hidden}


def offered() -> Mapping[str, str]:
    """What `{env.NAME}` can read."""
    return {name: value for name, value in os.environ.items() if not is_forge_token(name)}
