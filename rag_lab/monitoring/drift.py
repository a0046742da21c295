"""
Notice a sustained fall in a score between 0 and 1.

Each answer settles a bet that it will score under the baseline. While the true mean is at or above the baseline the
bet is at best fair, whatever the scores' distribution, so on average ALARM answers or more pass before the winnings
reach ALARM. This is a CUSUM e-detector (Shin, Ramdas and Rinaldo, 2024).
"""

import math

from pydantic import BaseModel

FALL, ALARM = 0.1, 2000
_FEWEST, _MOST = 50, 1000  # answers that a learnt baseline rests on; it then stays, so a slow fall is not absorbed


class _Sums(BaseModel):
    count: int = 0
    total: float = 0
    squares: float = 0

    def add(self, count: int, total: float, squares: float) -> None:
        self.count, self.total, self.squares = self.count + count, self.total + total, self.squares + squares

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)


class Drift(BaseModel):
    given: float | None = None
    usual: _Sums = _Sums()
    suspect: _Sums = _Sums()
    """The scores since the bet began to win. They join the usual ones only if it comes to nothing."""
    winnings: float = 1
    proven: float = 0
    """The highest level that the usual scores have clearly reached, so that a fall cannot pull the baseline along."""

    @property
    def baseline(self) -> float | None:
        return self.given or (self.usual.mean if self.usual.count >= _FEWEST else None)

    def add(self, score: float) -> tuple[float, int] | None:
        """On an alarm, the mean and the number of the scores that raised it."""
        score, usual, suspect = min(max(score, 0), 1), self.usual, self.suspect
        suspect.add(1, score, score**2)
        if self.baseline is not None:
            variance = (usual.squares - usual.total * usual.mean + 0.25) / (usual.count + 1)
            error = math.sqrt(variance / max(usual.count, 1))
            self.proven = max(self.proven, self.baseline - 2.5 * error)
            level = self.given or max(self.baseline - error, self.proven)  # it may have been learnt too high
            stake = min(FALL / (variance + FALL**2), 0.9 / max(1 - level, 1e-9))
            self.winnings *= 1 + stake * (level - score)
        if 1 < self.winnings < ALARM:
            return None
        alarm, self.winnings, self.suspect = self.winnings >= ALARM, 1, _Sums()
        if not alarm and usual.count < _MOST:
            usual.add(suspect.count, suspect.total, suspect.squares)
        return (suspect.mean, suspect.count) if alarm else None
