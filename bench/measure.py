"""What the groups of measurements share."""

import dataclasses
import statistics
from typing import Any, Callable

World = Any  # tests/e2e/world, which has no annotations


@dataclasses.dataclass(frozen=True)
class Comparison:
    """`target`, if there is one, bounds the ratio of hako's figure to its peer's."""

    title: str
    unit: str
    hako: float
    peer_name: str
    peer: float
    target: float | None
    higher_is_better: bool

    @property
    def ratio(self) -> float:
        return self.hako / self.peer

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.ratio >= self.target if self.higher_is_better else self.ratio <= self.target

    def __str__(self) -> str:
        text = (f"{self.title}: hako {self.hako:.2f} {self.unit}, {self.peer_name} {self.peer:.2f};"
                f" ratio {self.ratio:.2f}")
        if self.target is None:
            return text
        return (f"{text}, target {self.target:.2f} or"
                f" {'more' if self.higher_is_better else 'less'}:"
                f" {'met' if self.met else 'MISSED'}")


def interleave(rounds: int, *trials: Callable[[], float]) -> list[float]:
    """Each trial's median. After a round to warm up, they take turns in alternating order."""
    samples: list[list[float]] = [[] for _ in trials]
    for number in range(rounds + 1):
        for trial, results in list(zip(trials, samples))[::-1 if number % 2 else 1]:
            results.append(trial())
    return [statistics.median(results[1:]) for results in samples]
