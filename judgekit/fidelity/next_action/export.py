"""Rationales that reached the right answer, as an SFT set in TRL's conversational format."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judgekit.fidelity.next_action.asking import Attempt
from judgekit.fidelity.next_action.prompts import TAGGED_TASK, letters_of
from judgekit.files import FORMAT_VERSION, PathLike, write_json, write_json_lines

_LETTER = r"[\s:：(（\"'*]*(?:option\s*\(?)?(?-i:[A-Z])(?![a-z'’])"
_LEAK = re.compile(
    r"\b(?:correct|right|true|actual|given|final)\s+(?:answer|option|choice)\b"
    r"|\bground[\s-]truth\b|\banswer\s*(?::|(?:is|must be|should be|would be)\b)"
    r"|正确答案|正确选项|答案[是为:：]"
    rf"|(?:\b(?:choose|pick|select|go with)|\b(?:choice|option|likely) is|选择|应选){_LETTER}"
    r"|(?<![a-z])(?-i:[A-Z])\)?\s+is\s+(?:the\s+)?(?:correct|right|answer|best|most likely)\b",
    re.IGNORECASE,
)
_TAG = re.compile(r"</?(?:ANA|MEM)>", re.IGNORECASE)


def leaks(rationale: str) -> bool:
    """Whether it announces an answer, which a student would learn to copy and not to reach."""
    return _LEAK.search(rationale) is not None


def export_rationales(attempts: Sequence[Attempt], out: PathLike) -> str:
    """Write the set and a manifest, and say what was kept."""
    causes = [_fault(attempt) for attempt in attempts]
    kept = [attempt for attempt, cause in zip(attempts, causes, strict=True) if not cause]
    left_out = Counter(filter(None, causes))
    write_json_lines(Path(out, "sft.jsonl"), map(_row, kept))
    manifest = {
        "format_version": FORMAT_VERSION,
        "model": attempts[0].model,
        "examples": len(kept),
        "users": sorted({attempt.question.user for attempt in kept}),
        "left_out": dict(left_out),
    }
    write_json(Path(out, "manifest.json"), manifest)
    reasons = "".join(f" Left out, {cause}: {count}." for cause, count in left_out.items())
    return f"The SFT set has {len(kept)} of {len(attempts)} rationales.{reasons}"


def _fault(attempt: Attempt) -> str | None:
    if attempt.error is not None:
        return "call failed"
    if attempt.question.prediction != attempt.question.answer:
        return "wrong answer"
    return "leaks the answer" if leaks(f"{attempt.analysis}\n{attempt.memory}") else None


def _row(attempt: Attempt) -> dict[str, Any]:
    analysis, memory = (_TAG.sub("", text).strip() for text in (attempt.analysis, attempt.memory))
    letter = letters_of(attempt.question)[int(attempt.question.answer)]
    reply = f"<ANA>{analysis}</ANA>\n<MEM>{memory}</MEM>\nAnswer: {letter}"
    return {
        "prompt": [{"role": "user", "content": f"{attempt.situation}\n\n{TAGGED_TASK}"}],
        "completion": [{"role": "assistant", "content": reply}],
    }
