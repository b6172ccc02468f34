"""What a dry run foresees, in the terminal."""

from judgekit.judges.budget import dollars
from judgekit.runs.forecast import Forecast
from judgekit.terminal import print_table, say

_HEADINGS = ("Judge", "Calls", "Tokens in", "Tokens out", "Expected", "At most")
_LIMITS = (
    "Tokens are estimated, and a model that thinks writes more. Calls are a lower bound, and "
    "`At most` is for those calls: retries, repairs and windows after a provider's refusal come "
    "on top. --budget caps it all."
)


def print_forecast(forecast: Forecast) -> None:
    say(
        f"Dry run: nothing was sent. Of {forecast.judgments:,} judgments, "
        f"{forecast.free:,} are stored, cached or need no model."
    )
    costs = list(forecast.by_judge.items())
    rows = [
        (
            name,
            *(f"{count:,}" for count in (cost.calls, cost.input_tokens, cost.output_tokens)),
            *map(dollars, (cost.usd, cost.most_usd)),
        )
        for name, cost in (costs if len(costs) == 1 else [*costs, ("Total", forecast.cost)])
    ]
    print_table(_HEADINGS, rows)
    for note in (*forecast.notes, *([_LIMITS] if forecast.cost.calls else [])):
        say(note)
