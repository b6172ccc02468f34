"""A judge for any question. Its replies fit the schema, and are chance seeded by the prompt."""

import json
import random
import re

from tests.support.llm_server import prompt_of

_SCALE = re.compile(r"whole numbers from (-?\d+) to (-?\d+)")


def answer(body):
    schema, prompt = body["response_format"]["json_schema"]["schema"], prompt_of(body)
    chance = random.Random(body["model"] + prompt)

    def fill(part, name=None):
        if "$ref" in part:
            return fill(schema["$defs"][part["$ref"].rpartition("/")[2]])
        if "const" in part or "enum" in part:
            return chance.choice(part.get("enum") or [part["const"]])
        match part["type"]:
            case "object":
                return {key: fill(field, key) for key, field in part["properties"].items()}
            case "array":
                length = 0 if name == "evidence" else part.get("minItems", 3)
                return [fill(part["items"]) for _ in range(length)]
            case "integer":  # A scale that is too long to list: a number on every scale asked.
                lows, highs = zip(*_SCALE.findall(prompt), strict=True)
                return chance.randint(max(map(int, lows)), min(map(int, highs)))
        return f"Stand-in text {chance.randrange(10_000)}."

    return json.dumps(fill(schema))
