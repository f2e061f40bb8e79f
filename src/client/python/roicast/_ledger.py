"""Finds from `seq` the frames of one run that neither came nor were in a gap."""

import math
from typing import Optional, Tuple

# Otherwise one datagram with a damaged number would make all that follow it late.
MOST_LATE_IN_A_ROW = 256


class Ledger:
    def __init__(self, every: Optional[int], start: Optional[int]) -> None:
        """Without `start`, the account opens with the first frame or gap."""
        self.knows_every = every is not None
        self.step = every or 0
        self.end = start
        self.late_count = 0

    def is_past(self, seq: int) -> bool:
        return self.end is not None and seq < self.end

    def is_late(self, seq: int) -> bool:
        """Whether to drop a datagram, as given already or reported as lost."""
        self.late_count = self.late_count + 1 if self.is_past(seq) else 0
        return 0 < self.late_count <= MOST_LATE_IN_A_ROW

    def missing_before(self, seq: int) -> Optional[Tuple[int, int]]:
        """The `seq` and `count` of a gap, from the first missing multiple to the last."""
        if self.end is None or self.step == 0:
            return None
        first, last = -(-self.end // self.step) * self.step, (seq - 1) // self.step * self.step
        return (first, last + 1 - first) if first <= last else None

    def enter(self, seq: int, count: int) -> Optional[Tuple[int, int]]:
        """Returns what is missing before these."""
        if count > 0 and not self.knows_every:
            # An older daemon does not tell. Multiples of this are sent for sure, so it may
            # overlook a loss among the first frames, but makes none up.
            self.step = math.gcd(self.step, seq)
        missing = self.missing_before(seq)
        self.end, self.late_count = seq + count, 0
        return missing
