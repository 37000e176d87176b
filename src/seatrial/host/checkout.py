"""Checks out a commit and its submodules in a new repository, which borrows the user's objects and never writes there.

`git worktree add` would run the user's hooks and leave a registration; `git archive` would give old file times.
"""

import os
import shutil
from pathlib import Path

from seatrial.host import submodules
from seatrial.host.git import GITLINK, GitError, Repo, git
from seatrial.model.errors import Unavailable


def as_tree(directory: Path) -> str:
    """Stage the tracked files of one of seatrial's checkouts, and return the id of the tree that git would commit.

    Attributes can make that tree differ from the one that was checked out.
    """
    git(directory, "add", "--renormalize", "--update")
    return git(directory, "write-tree").decode().strip()


def edits(directory: Path, tree: str, later_tree: str | None = None) -> bytes:
    """Return how the tracked files, or a later tree, differ from the tree, as a patch for `git apply`."""
    flags = ("--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
    layout = ("--src-prefix=a/", "--dst-prefix=b/", "--unified=3")
    return git(directory, "diff", *flags, *layout, tree, *filter(None, [later_tree]), "--")


def check_out(source: Repo, commit: str, directory: Path) -> None:
    """Check out a commit of `source`, with its submodules, in a new repository in `directory`."""
    _populate(borrow(source, commit, directory), source, commit)


def borrow(source: Repo | None, commit: str, directory: Path) -> Repo:
    """Make an empty repository in `directory` that can read the objects and tags of `source`."""
    directory.mkdir(parents=True, exist_ok=True)
    hashes = "sha1" if len(commit) == 40 else "sha256"
    # A reftable repository would ignore the packed-refs written below. Older gits refuse --ref-format.
    git(directory, "init", "-q", "--template=", f"--object-format={hashes}", env={"GIT_DEFAULT_REF_FORMAT": "files"})
    git_dir = directory / ".git"
    copy = Repo(top=directory, git_dir=git_dir, common_dir=git_dir)
    if source:
        stores = filter(None, [source.common_dir / "objects", source.private_objects])
        (git_dir / "objects/info/alternates").write_bytes(b"".join(os.fsencode(store) + b"\n" for store in stores))
        # Builds derive their version from tags.
        refs = source.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes")
        (git_dir / "packed-refs").write_bytes(refs)
        if (source.common_dir / "shallow").exists():
            shutil.copy(source.common_dir / "shallow", git_dir)
        # After `git lfs install --local`, the copy would get pointers in place of the files.
        for setting in (source.ask("config", "--local", "--get-regexp", r"^filter\.lfs\.") or "").splitlines():
            copy.git("config", *setting.split(" ", 1))
    return copy


def _populate(copy: Repo, source: Repo | None, commit: str, url: str | None = None) -> None:
    """Check out the commit in the empty repository `copy`, then its submodules, fetching those that are missing.

    Relative URLs of submodules are resolved against `url`, which for the outermost repository is that of its origin.
    """
    try:
        # Several workers would be quicker, but leave it to chance which of two files make takes for the newer.
        copy.git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    except GitError as error:
        if "invalid path" in str(error):
            raise Unavailable(
                f"{error}\nWindows cannot hold a file of that name, so git refuses it; rename it."
            ) from None
        raise Unavailable(
            f"{error}\nA partial clone lacks the files of other commits: clone without --filter. "
            f'With Git LFS, run "git lfs fetch origin {commit}".'
        ) from None
    copy.git("update-ref", "--no-deref", "HEAD", commit)
    entries = (entry.split(" ", 2) for entry in copy.line("ls-files", "--stage", "-z").split("\0") if entry)
    links = {rest.partition("\t")[2]: pinned for mode, pinned, rest in entries if mode == GITLINK}
    declared = submodules.declared(copy, commit) if links else {}
    if url is None and links and source:
        url = source.ask("remote", "get-url", "origin")
    for path, pinned in links.items():
        submodule = declared.get(path)
        local = source and submodules.local_repository(source, path, submodule)
        has_commit = local is not None and local.commit(pinned) is not None
        if not has_commit and (submodule is None or submodule.optional):
            continue
        inner = borrow(local, pinned, copy.top / path)
        inner_url = submodules.absolute_url(submodule.url, url or str((source or copy).top)) if submodule else ""
        if not has_commit:
            _fetch(inner, inner_url, pinned, path)
        _populate(inner, local, pinned, inner_url)


def _fetch(copy: Repo, url: str, commit: str, path: str) -> None:
    """Fetch one commit of the submodule at `path` from `url` into `copy`, or raise Unavailable."""
    try:
        copy.git("fetch", "--quiet", "--depth=1", "--no-write-fetch-head", "--", url, commit)
    except GitError as error:
        raise Unavailable(
            f"commit {commit[:10]} of the submodule {path} is not in your checkout and could not be fetched; "
            f'run "git submodule update --init --recursive" and "git submodule foreach git fetch"\n{error}'
        ) from None
