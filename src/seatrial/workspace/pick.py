"""Says which of a step's tests one side is to run, and where the records of earlier passes are."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from seatrial.config import keywords
from seatrial.model.shard import Shard


class Pick(Struct, frozen=True, kw_only=True):
    """The selection of a step's tests that one side is to run."""

    # These are the patterns of -k. Tests that match none are treated as if they did not exist.
    keywords: tuple[str, ...] = ()
    # The tests run up to this many times, until one fails.
    repeat: int = 1
    # These tests are listed and need not run. Their googletest cases are here too, as "test::part".
    settled: frozenset[str] = frozenset()
    # On the base, this has the reason with which head skipped each of these tests.
    skipped_on_head: Mapping[str, str] = {}
    # On head, only this shard's tests run. All shards divide the tests by the durations in `seconds`.
    shard: Shard | None = None
    seconds: Mapping[str, float] = {}
    # On the base, these tests are left to other shards.
    tests_of_other_shards: frozenset[str] = frozenset()
    # On the base after --fail-fast, only these tests run, which failed on head. Others are treated as absent.
    only: frozenset[str] | None = None
    # With `only`, the tests of these files are listed and not run, which shows whether the files load on the base.
    unreadable_on_head: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Tell whether every test runs, with no filter or shard."""
        return self == Pick(repeat=self.repeat)

    def admits(self, name: str) -> bool:
        """Tell whether the named test passes the -k and `only` filters. Any other is treated as if it did not exist."""
        is_chosen = not self.keywords or keywords.matches(name, self.keywords)
        return is_chosen and (self.only is None or name in self.only)


class PassStore(Struct, frozen=True):
    """Access to the records of a suite's passes on the target branch, for `reuse`."""

    # This returns the records of the target's latest commit that has any, oldest first.
    read: Callable[[], Sequence[bytes]]
    # Only a run of the target branch has this, and such a run reuses nothing.
    write: Callable[[bytes], None] | None
