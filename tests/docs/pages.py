"""Markdown files as GitHub reads them: their code blocks, links and anchors."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_ALIASES = {"bash": "sh", "shell": "sh", "zsh": "sh", "py": "python"}


class PageError(Exception):
    """Its arguments are the line of the page and what is wrong there."""


@dataclass(frozen=True, kw_only=True)
class Block:
    language: str
    text: str
    line: int
    """Where the text begins."""
    title: str | None
    runs: bool


def named(pages):
    return sorted(page.relative_to(ROOT).as_posix() for page in pages)


def blocks(page):
    marked = None
    for token in _tokens(page):
        if token.type == "fence":
            language = token.info.strip().partition(" ")[0]
            title = re.search(r'title="([^"]+)"', token.info)
            yield Block(
                language=_ALIASES.get(language, language),
                text=token.content,
                line=token.map[0] + 2,
                title=title and title[1],
                runs=not marked,
            )
            marked = None
        elif marked:
            break
        elif token.type == "html_block" and re.match(r"\s*<!-- not run: [^\s-]", token.content):
            marked = token.map[0] + 1
    if marked:
        raise PageError(marked, "`not run` must stand right before a code block")


def links(page):
    """Each link's or image's target, with the line where its paragraph begins."""
    for token in _tokens(page):
        for child in token.children or []:
            if target := child.attrGet("href") or child.attrGet("src"):
                yield token.map[0] + 1, target


def anchors(page):
    found, tokens = set(), _tokens(page)
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            parts = tokens[place + 1].children
            text = "".join(part.content for part in parts if part.type in ("text", "code_inline"))
            anchor = stem = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{stem}-{repeats}"
            found.add(anchor)
    return found


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
