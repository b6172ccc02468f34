"""A number with its interval, or the reason that there is none."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What is undefined is None and has a `reason`. A value may stand without an interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    """`low` and `high` are the two-sided interval, for reporting."""
    lower_bound: float | None = None
    upper_bound: float | None = None
    """The one-sided bounds, for decisions."""
    standard_error: float | None = None
    degrees_of_freedom: float | None = None
    confidence_level: float = CONFIDENCE_LEVEL
    method: str | None = None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(reason=reason)

    @classmethod
    def around(
        cls,
        value: float,
        *,
        standard_error: float,
        degrees_of_freedom: float,
        method: str,
        confidence_level: float = CONFIDENCE_LEVEL,
    ) -> Self:
        """Student's t interval and bounds."""
        from scipy.special import stdtrit

        levels = ((1 + confidence_level) / 2, confidence_level)
        two_sided, one_sided = (stdtrit(degrees_of_freedom, levels) * standard_error).tolist()
        return cls(
            value=value,
            low=value - two_sided,
            high=value + two_sided,
            lower_bound=value - one_sided,
            upper_bound=value + one_sided,
            standard_error=standard_error,
            degrees_of_freedom=degrees_of_freedom,
            confidence_level=confidence_level,
            method=method,
        )

    def surely_above(self, threshold: float) -> bool:
        return self.lower_bound is not None and self.lower_bound > threshold

    def surely_below(self, threshold: float) -> bool:
        return self.upper_bound is not None and self.upper_bound < threshold

    def clipped(self, least: float, most: float) -> Self:
        """With every limit inside the range that the statistic can take."""
        limits: dict[str, Any] = {
            name: float(min(max(limit, least), most))
            for name in ("value", "low", "high", "lower_bound", "upper_bound")
            if (limit := getattr(self, name)) is not None
        }
        return replace(self, **limits)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.reason})"
        if self.low is None or self.high is None:
            return f"{self.value:z.2f} (no interval: {self.reason})"
        return f"{self.value:z.2f} [{self.low:z.2f}, {self.high:z.2f}]"


def flat_row(**fields: Any) -> dict[str, Any]:
    """For a data frame. An estimate `x` takes the columns `x`, `x_low` and `x_high`."""
    row: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, Estimate):
            row |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        else:
            row[name] = value
    return row
