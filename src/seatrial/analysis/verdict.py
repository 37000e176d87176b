"""What each finding does under the policy, and what they all add up to."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from seatrial.config.patterns import name_matches
from seatrial.config.settings import Step, Tests
from seatrial.model.change import Acceptance
from seatrial.model.finding import EFFECTS, Finding
from seatrial.model.report import Problem, Verdict


def accepts(acceptance: Acceptance, finding: Finding) -> bool:
    return name_matches(f"{finding.step}:{finding.code}", acceptance.pattern)


def weigh(finding: Finding, step: Step, acceptances: Sequence[Acceptance]) -> Finding:
    effect = "blocks" if finding.code in step.block else EFFECTS[finding.code]
    if effect == "note":
        return finding
    if finding.code in step.allow:
        return structs.replace(finding, accepted_by="seatrial.toml", reason=f'"allow" has {finding.code}')
    quarantine = step.quarantine if isinstance(step, Tests) and finding.is_case else ()
    if finding.code in ("failed", "inherited", "flaky") and name_matches(finding.subject, *quarantine):
        return structs.replace(finding, accepted_by="seatrial.toml", reason='it is in "quarantine"')
    for acceptance in acceptances:
        if accepts(acceptance, finding):
            return structs.replace(finding, accepted_by=acceptance.author, reason=acceptance.reason)
    return structs.replace(finding, effect=effect, blocking=effect == "blocks")


def conclude(findings: Sequence[Finding], errors: Sequence[Problem], steps: Mapping[str, Step]) -> tuple[Verdict, int]:
    """The verdict and the exit code: that of the first blocking step that has its own."""
    if blocking := [finding for finding in findings if finding.blocking]:
        return "fail", next(filter(None, (steps[finding.step].exit_code for finding in blocking)), 1)
    if errors or any(finding.effect == "undecided" for finding in findings):
        return "undecided", 3
    return "pass", 0
