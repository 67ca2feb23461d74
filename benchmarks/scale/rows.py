"""A row of the table of targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    """What is measured, and in which unit."""
    baseline: str
    """What it is compared with, and that figure."""
    ours: str
    result: float | None
    """The figure that the target judges; None if it can't be measured on this machine."""
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"
    digits: int = 2

    def cells(self) -> list[str]:
        if self.result is None:
            return [self.work, self.baseline, self.ours, "unmeasured", self._target(), ""]
        result = f"{self.result:,.{self.digits}f}{self.unit}"
        return [self.work, self.baseline, self.ours, result, self._target(), self._verdict()]

    def _target(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:,g}{self.unit}"
        return "" if self.at_most is None else f"≤ {self.at_most:,.3g}{self.unit}"

    def _verdict(self) -> str:
        if self.at_least is not None:
            return "yes" if self.result >= self.at_least else "**no**"
        if self.at_most is not None:
            return "yes" if self.result <= self.at_most else "**no**"
        return ""
