"""Collects what a step has to say besides its result."""

from dataclasses import dataclass, field

from msgspec import structs

from seatrial.model.observation import CompilerCache, Observation


@dataclass
class StepNotes:
    """The remarks, notices, files and tools that a step records as it runs, which are reported even if it fails."""

    remarks: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    compiler_cache: CompilerCache | None = None
    # These announced failures are files that do not load, which a suite that is cut short must not take for tests.
    unreadable: list[str] = field(default_factory=list)

    def added_to(self, facts: Observation) -> Observation:
        """Return the observation with these remarks, notices, files, tools and compiler cache statistics added."""
        return structs.replace(
            facts,
            remark="; ".join(filter(None, [facts.remark, *self.remarks])),
            notices=(*facts.notices, *self.notices),
            files=tuple(self.files),
            tools=self.tools,
            compiler_cache=self.compiler_cache,
        )
