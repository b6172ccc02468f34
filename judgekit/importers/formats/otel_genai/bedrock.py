"""The content blocks of Bedrock's Converse API that nest their text, in the usual spelling."""

from typing import Any

from judgekit.importers.chat.conversation import as_text, placeholder


def plain_blocks(block: Any) -> list[Any]:
    """What a block stands for. Bedrock's have one key; any other block stays as it is."""
    if not isinstance(block, dict) or len(block) != 1:
        return [block]
    match block:
        case {"reasoningContent": {"reasoningText": {"text": text}}}:
            return [{"type": "reasoning", "text": text}]
        case {"reasoningContent": dict()}:
            return [{"type": "reasoning", "text": placeholder("redacted reasoning")}]
        case {"guardContent": {"text": inner}} | {"citationsContent": {"content": inner}}:
            return inner if isinstance(inner, list) else [inner]
        case {"guardContent": {"image": _}}:
            return [{"type": "image"}]
        case {"json": data}:
            return [{"type": "text", "text": as_text(data)}]
        case {"cachePoint": dict()}:
            return []
    [(kind, payload)] = block.items()
    is_file = kind in ("document", "video", "audio") and isinstance(payload, dict)
    return [
        {"type": "text", "text": placeholder(kind)} if is_file and "source" in payload else block
    ]
