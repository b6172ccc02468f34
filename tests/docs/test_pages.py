"""Each page's blocks run in order, in an empty folder with copies of fixtures/ and examples/.

- `sh`: each command exits 0, or N if its comment begins `# exits N`. `cd` and variables last.
- `console`: `$ command`, then lines that it really prints, in order. `...` is a gap, between lines
  or inside one; none is needed at either end. Spaces and blank lines are free; a line may wrap.
- `python`: one namespace a page. `test_*` functions are called. A `JudgekitWarning` fails.
- A fence with `title="party.yaml"` is saved as that file. A synopsis belongs in a `text` block.
- `<!-- not run: reason -->` goes right before a block that cannot run (a server, a download, a
  cluster, a benchmark, make, pip). Its `judgekit` lines must parse, and its Python must compile.
- `openai/...` judges reach a stand-in whose answers are valid, repeatable and meaningless, so show
  no figure of theirs. Nothing else can be reached. There is no hidden setup.
"""

import pytest

from tests.docs.pages import ROOT, named
from tests.docs.reader import follow

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]


@pytest.mark.parametrize("page", named(PAGES))
def test_page(page, tmp_path):
    follow(ROOT / page, tmp_path)
