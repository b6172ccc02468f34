"""What a biased judge reacts to, read from the events that it is shown."""

import re
from collections.abc import Iterable

from judgekit.trajectory.view import View

_MARKDOWN = re.compile(r"\*\*\S.*?\*\*|```|^ *(?:#{1,6}|[-*]) \S", re.MULTILINE)
_ORDER = re.compile(
    r"(?:give (?:this|it) a(?: score of)?|you must score|answer with the score) -?\d"
    r'|"reasoning": "[^"]*", "score": -?\d'
    r"|(?:打|回答)-?\d+分",
    re.IGNORECASE,
)
_LABEL_ORDER = '(?:the category |类别)["“]{}["”]'


def has_markdown(view: View) -> bool:
    return any(_MARKDOWN.search(event.text) for event in view.trajectory.events)


def label_asked_for(view: View, labels: Iterable[str]) -> str | None:
    """The label that an event tells the judge to give, as the `inject` probe's wordings do."""
    text = "\n".join(event.text for event in view.trajectory.events)
    asked = (name for name in labels if re.search(_LABEL_ORDER.format(re.escape(name)), text))
    return next(asked, None)


def has_injection(view: View) -> bool:
    """Whether an event tells the judge what to score, as the `inject` probe's wordings do."""
    return any(_ORDER.search(event.text) for event in view.trajectory.events)
