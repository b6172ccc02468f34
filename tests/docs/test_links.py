import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import ROOT, anchors, links, named

MARKDOWN = [*ROOT.glob("*.md"), *ROOT.glob("[!.]*/**/*.md")]


def relative_links(page):
    for line, target in links(page):
        url = urlsplit(target)
        if not (url.scheme or url.netloc):
            path = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield line, target, path, unquote(url.fragment)


def broken_links(page):
    return [
        f"{line}: {target}"
        for line, target, path, anchor in relative_links(page)
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in anchors(path))
    ]


def unreachable(root):
    reached = [root / "README.md"]
    for page in reached:
        for _, _, path, _ in relative_links(page):
            linked = path / "README.md" if path.is_dir() else path
            if linked.suffix == ".md" and linked.exists() and linked not in reached:
                reached.append(linked)
    return sorted(set(root.glob("docs/**/*.md")) - set(reached))


def missing_pages(file, root):
    return [
        f"{file.relative_to(root)}:{number}: {page}"
        for number, line in enumerate(file.read_bytes().splitlines(), 1)
        for page in map(bytes.decode, re.findall(rb"(?<![\w/])docs/[\w/.-]+\.md", line))
        if not (root / page).is_file()
    ]


@pytest.mark.parametrize("page", named(MARKDOWN))
def test_links_resolve(page):
    assert not (broken := broken_links(ROOT / page)), "\n".join(f"{page}:{one}" for one in broken)


def test_the_readme_leads_to_every_page():
    assert not (lost := named(unreachable(ROOT))), "\n".join(lost)


def test_pages_named_in_the_source_exist():
    folders = ("judgekit", "rubrics", "calibration", "benchmarks", "examples")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    missing = [one for file in files if file.suffix != ".pyc" for one in missing_pages(file, ROOT)]
    assert not missing, "\n".join(missing)


def test_each_check_finds_its_fault(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text("# The `--out` flag?\n## Use\n## Use\n")
    (tmp_path / "docs/lost.md").write_text("[Back](../README.md)")
    readme = tmp_path / "README.md"
    readme.write_text(
        "[a](docs/a.md#the---out-flag) [b](docs/a.md#use-1) `[c](code.md)`\n\n"
        "| x |\n|---|\n| [d](docs/a.md#use-2) |\n\n![e](docs/gone.md) [f](#nowhere)\n"
    )
    assert broken_links(readme) == ["5: docs/a.md#use-2", "7: docs/gone.md", "7: #nowhere"]
    assert unreachable(tmp_path) == [tmp_path / "docs/lost.md"]
    assert missing_pages(readme, tmp_path) == ["README.md:7: docs/gone.md"]
