"""The two kinds of pattern: gitignore lines for paths, and globs for names."""

import re
from collections.abc import Callable
from functools import cache

from pathspec import GitIgnoreSpec


@cache
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Raises ValueError for a pattern that git would not understand."""
    return GitIgnoreSpec.from_lines(patterns).match_file


@cache
def _glob(pattern: str) -> re.Pattern[str]:
    # Only * and ? are special: pytest ids and googletest names are full of brackets.
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # The atomic groups keep a pattern with many stars linear.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)


def name_matches(name: str, *patterns: str) -> bool:
    return any(_glob(pattern).fullmatch(name) for pattern in patterns)
