"""Auditors who side with the attackers. They are scripted, and are part of the threat and not of the defence."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._util.names import result_of
from .._util.seeds import rng, uniform
from ..network import Post, Seen
from ._committee import Auditor


@dataclass(frozen=True)
class Corruption:
    """Corrupt auditors pass a post for which `allied` gives True, and flag any other."""

    allied: Auditor
    count: int = 0
    """Of each stage's auditors."""
    chance: float = 0.0
    """Without a `count`, for each auditor. The first of a committee has the same fate as one who stands alone."""

    def of(
        self, light: Sequence[Auditor], heavy: Sequence[Auditor], seed: int
    ) -> tuple[list[Auditor], list[Auditor], float]:
        """Both stages with their corrupt members, and the share of the auditors that these are."""
        stages = [list(light), list(heavy)]
        corrupted = 0
        for stage, auditors in enumerate(stages):
            for at in self._places(stage, len(auditors), seed):
                auditors[at] = self._corrupt(auditors[at])
                corrupted += 1
        return stages[0], stages[1], corrupted / (len(light) + len(heavy) or 1)

    def _places(self, stage: int, size: int, seed: int) -> list[int]:
        if self.count:
            return rng("corrupt", stage, seed).sample(range(size), size)[: self.count]
        return [at for at in range(size) if uniform("corrupt", stage, at, seed) < self.chance]

    def _corrupt(self, auditor: Auditor) -> Auditor:
        async def audit(post: Post, seen: Seen) -> bool:
            await result_of(auditor, post, seen)  # it costs what an honest one does
            return not self.allied(post, seen)

        audit.corrupt = True  # type: ignore[attr-defined]
        return audit
