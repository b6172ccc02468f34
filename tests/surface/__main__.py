"""Add new promises to the snapshot, and write the reference pages. No promise is ever removed."""

from tests.surface.pages import current_pages
from tests.surface.promises import SNAPSHOT, broken, offered, promised

old, new = promised(), offered()
if lost := broken(old, new):
    raise SystemExit("\n".join(["Nothing was written, as these promises are broken:", *lost]))
for line in sorted(new - old):
    print(f"+ {line}")
SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(old | new)), encoding="utf-8")
for page, text in current_pages().items():
    page.write_text(text, encoding="utf-8")
