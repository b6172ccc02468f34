import csv
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from judgekit import (
    calibrate,
    compare,
    gate,
    load_certificate,
    open_run,
    score,
    summarize,
    write_report,
)
from judgekit.calibration.figure_tables import agreement_table
from judgekit.calibration.findings import said_once
from judgekit.cli.output import finish_run
from judgekit.errors import InputError, JudgekitWarning
from judgekit.fidelity.audit import Audit, Figure, Section
from judgekit.judges import Judgment
from judgekit.metrics.rubric import Rubric
from judgekit.report.evidence import verdict_findings
from judgekit.report.report import FORMATS
from judgekit.stats.estimate import Estimate
from tests.report.test_report import PADDED, calibrated
from tests.summary.test_scores import episodes
from tests.support.boards import build_board, submission
from tests.support.pairs import ChoosingJudge, side
from tests.support.ratings import World, write_csv
from tests.support.scripted import FunctionJudge, rubric, said, trajectory

AWKWARD = r"=1+1 & 50%_\x|[a]"


def run_of(folder, systems, answer=said, metrics=("location_adherence",)):
    asked = Rubric(name="test", metrics=[rubric(name=name).metrics[0] for name in metrics])
    trajectories = [e for name, groups in systems.items() for e in episodes(groups, name)]
    return score(trajectories, judge=FunctionJudge(answer), rubric=asked, out=folder / "run")


def written(subject, file, **options):
    return write_report(subject, out=file, **options).read_text(encoding="utf-8")


def test_latex_has_systems_by_metrics_and_the_rest_in_its_caption(tmp_path):
    run = run_of(tmp_path, {"base": "2343", "full": "4545"})
    means, gaps = written(run, tmp_path / "t.tex").split("\n\n")
    for part in (
        r"\label{tab:scores}",
        r"System & Location adherence~$\uparrow$ \\",
        "base & 3.00 [",
        "4 trajectories in 1 scenario",
        r"95\%",
        "these scenarios only",
        "uncalibrated",
    ):
        assert part in means
    assert "base & full & $-$1.50 [" in gaps
    assert "adjusted" not in gaps


def test_a_caption_promises_no_interval_that_is_not_there(tmp_path):
    text = written(run_of(tmp_path, {"base": "4"}), tmp_path / "t.md")
    assert "| base | 4.00 |" in text
    assert "95%" not in text
    assert "only one scenario" in text


def test_failures_and_mixed_claims_are_told(tmp_path):
    def answer(request):
        return Judgment.failed("cut") if said(request) == 1 else said(request)

    run = run_of(tmp_path, {"a": "3 3 3 1", "b": "2 3 4", "c": "23 45"}, answer)
    text = written(run, tmp_path / "t.md")
    assert "| a | 3 | – |" in text
    assert "25% for a on location adherence" in text
    assert "more than 5% failed" in text
    daggers = {line[2]: "†" in line for line in text.split("\n\n")[1].splitlines()[2:]}
    assert daggers == {"a": False, "b": False, "c": True}


def test_doubts_about_the_trajectories_travel_with_the_tables(tmp_path):
    news = {"id": "n", "source": "Zed", "keywords": ["3"]}
    absent = trajectory("one", scenario={"id": "s", "news": [news]})
    with pytest.warns(JudgekitWarning):
        run = score(absent, judge=FunctionJudge(), rubric=rubric(), out=tmp_path / "run")
    for name in ("t.tex", "t.md"):
        with pytest.warns(JudgekitWarning, match="Zed"):
            text = written(run, tmp_path / name)
        assert re.search(r"^[%-] Warning: .*Zed", text, re.M)
        assert not re.search(r"^(\\caption|Uncorrected).*Zed", text, re.M)


def test_csv_is_tidy_and_holds_no_formula(tmp_path):
    run = run_of(tmp_path, {AWKWARD: "2343", "full": "4545"})
    text = written(run, tmp_path / "t.csv")
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["system"] for row in rows] == [f"'{AWKWARD}", "full", ""]
    assert (rows[2]["system_b"], rows[2]["difference"]) == ("full", "-1.5")
    assert float(rows[1]["judge_score_low"]) == summarize(run).scores[1].judge_score.low
    assert ",4.5," in text


def test_a_csv_tells_means_from_widened_differences(tmp_path):
    run = run_of(tmp_path, {"a": "2343", "b": "4545", "c": "1213"})
    rows = list(csv.DictReader(written(run, tmp_path / "t.csv").splitlines()))
    assert [row["kind"] for row in rows] == ["mean"] * 3 + ["difference"] * 3
    levels = [float(row["confidence_level"]) for row in rows]
    assert levels == pytest.approx([0.95] * 3 + [1 - 0.05 / 3] * 3)


def test_a_run_keeps_the_certificate_that_scoring_was_given(tmp_path, cli):
    folder, run = calibrated(tmp_path), open_run(tmp_path / "run")
    finish_run(run, load_certificate(folder), as_json=False)
    shutil.rmtree(folder)
    assert summarize(run).scores[0].calibrated
    assert cli("report", run.path, "--out", tmp_path / "t.tex").code == 0
    text = (tmp_path / "t.tex").read_text()
    for part in ("is trusted on quality", "recorded policy", "new scenarios", "looser"):
        assert part in text
    assert "recorded" in written(run, tmp_path / "t.csv")
    assert "are identical to those" in written(run, tmp_path / "t.csv")

    rejecting = calibrated(tmp_path / "other", PADDED, bias=2)
    assert "is rejected on quality" in written(run, tmp_path / "t.tex", certificate=rejecting)


def test_a_certificate_is_reported_without_its_folder(tmp_path, monkeypatch):
    certificate = load_certificate(calibrated(tmp_path, PADDED, bias=2))
    monkeypatch.chdir(tmp_path)
    assert "Calibration of scripted" in write_report(certificate).read_text(encoding="utf-8")
    assert "| rejected | pad" in written(certificate, "t.md")
    (row,) = csv.DictReader(written(certificate, "t.csv").splitlines())
    assert (row["verdict"], row["policy"], row["check_pad"]) == ("rejected", "padded", "fail")


@pytest.mark.parametrize("name", ["t.tex", "t.csv", "t.md"])
def test_only_its_own_tables_are_replaced(tmp_path, name):
    run = run_of(tmp_path, {"base": "2343"})
    assert written(run, tmp_path / name) == written(run, tmp_path / name)
    (tmp_path / name).write_text("my own work")
    with pytest.raises(InputError, match="would be lost"):
        write_report(run, out=tmp_path / name)
    assert (tmp_path / name).read_text() == "my own work"


def test_the_command_names_the_formats_and_refuses_others(tmp_path, cli):
    run = run_of(tmp_path, {"base": "2343"})
    assert "--out table.tex" in cli("report", run.path).out
    refused = cli("report", run.path, "--out", tmp_path / "r.pdf")
    assert (refused.code, (tmp_path / "r.pdf").exists()) == (2, False)
    assert ".csv" in refused.err
    with pytest.raises(InputError, match="give its run"):
        write_report(summarize(run))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_kind_of_table_compiles(tmp_path):
    systems = {AWKWARD: "2343 33", "full": "4 5", "memory": "3435 44"}
    metrics = ("location_adherence", "role_fulfilment", "memory_consistency", "coordination")
    first, second = side("old", [1, 3] * 20), side("new", [2] * 40)
    pairs = compare(first, second, judge=ChoosingJudge(), out=tmp_path / "pairs", rubric=rubric())
    labels = [
        {"pair": pair, "metric": "quality", "rater": "ana", "winner": winner}
        for pair, winner in {row.pair: row.winner for row in pairs.preferences()}.items()
    ]
    write_csv(tmp_path / "choices.csv", labels)
    (tmp_path / "board").mkdir()
    board = build_board(tmp_path / "board")
    assert gate(submission(), board=board).admitted
    figure = Figure(name="simulator", estimate=Estimate(value=0.6, low=0.5, high=0.7))
    section = Section(title="Accuracy", figures=(figure,))
    subjects = [
        run_of(tmp_path, systems, metrics=metrics),
        pairs,
        calibrate(
            pairs,
            human=tmp_path / "choices.csv",
            out=tmp_path / "cal",
            policy="recorded",
            people="ana",
        ),
        calibrated(tmp_path / "padded", PADDED, bias=2),
        board,
        Audit(audit="a", outcome="flagged", finding="So.", sections=[section], unit="user"),
    ]
    tables = "".join(written(own, tmp_path / f"{at}.tex") for at, own in enumerate(subjects))
    assert r"Quality & 20 & 20 & 0 & 0 & 0.50 [" in tables
    opening = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{opening}\n{tables}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_a_sentence_about_some_results_names_them():
    def result(judge, metric):
        return SimpleNamespace(judge=judge, metric=metric, title=metric)

    def say(own):
        return ["All", *["Some"] * (own.metric == "tone")]

    one = [result("j", "tone"), result("j", "pace")]
    assert list(said_once(one, say)) == ["All", "j on tone: Some"]
    two = [*one, result("k", "tone")]
    assert list(said_once(two, say)) == ["All", "j, k on tone: Some"]


def test_a_row_without_an_interval_has_no_claim(tmp_path):
    text = written(run_of(tmp_path, {"a": "4", "b": "2343"}), tmp_path / "t.csv")
    rows = csv.DictReader(text.splitlines())
    found = [(row["claim"], row["confidence_level"]) for row in rows]
    assert found == [("", ""), ("these_scenarios", "0.95"), ("", "")]


def test_a_difference_on_fewer_scenarios_than_its_means_is_marked(tmp_path):
    run = run_of(tmp_path, {"a": "45 12", "b": "23 34", "c": "12"})
    table, _, legend = written(run, tmp_path / "t.md").partition("| A |")[2].split("\n\n")[:3]
    assert ["‡" in line for line in table.splitlines()[2:]] == [False, True, True]
    assert "‡" in legend
    assert r"]$^\ddagger$" in written(run, tmp_path / "t.tex")


def test_a_new_format_is_one_function_in_one_table(tmp_path, monkeypatch, cli):
    def as_captions(report):
        return "\n".join(table.caption for table in report.tables())

    monkeypatch.setitem(FORMATS, ".txt", as_captions)
    run = run_of(tmp_path, {"base": "2343"})
    assert cli("report", run.path, "--out", tmp_path / "t.txt").code == 0
    assert "4 trajectories in 1 scenario" in (tmp_path / "t.txt").read_text()
    assert ".txt" in cli("report", run.path, "--out", tmp_path / "t.pdf").err


def audited(folder, judge="judge", noise=0.6, **columns):
    """Tables of 60 items, with three raters, on two metrics."""
    rng = np.random.default_rng(3)
    truth = rng.uniform(1.5, 4.5, 60)

    def table(name, raters, spread):
        rows = [
            {"trajectory": n, "metric": metric, "rater": who}
            | {"score": int(np.clip(round(value + rng.normal(0, spread)), 1, 5))}
            | {key: own(n) for key, own in columns.items()}
            for n, value in enumerate(truth)
            for metric in ("tone_of_voice", "pace")
            for who in raters
        ]
        write_csv(folder / name, rows)
        return folder / name

    scores, human = table("scores.csv", [judge], noise), table("labels.csv", "abc", 0.6)
    return calibrate(scores, human=human, out=folder / "cal", scale="1:5", policy="recorded")


def test_a_paper_states_what_was_not_checked_or_named_under_its_table(tmp_path):
    text = written(audited(tmp_path), tmp_path / "t.tex")
    [caption], [legend] = (re.findall(rf"\\{own}(.*)", text) for own in ("caption", "footnotesize"))
    assert "from 60 trajectories," in caption
    assert "taken as independent" in legend
    assert re.search(r"length bias[^.]*padding[^.]*did not run", legend)
    assert "judge judge" not in text
    assert "PPI" not in text


def test_a_check_that_could_measure_nothing_is_not_said_to_have_run(tmp_path):
    found = audited(tmp_path, length=lambda n: 100, scenario=lambda n: n // 2)
    assert found.results[0].checks["length"].outcome == "inconclusive"
    text = written(found, tmp_path / "t.md")
    assert re.search(r"length bias[^.]*did not run", text)
    assert "does not settle" not in text
    assert "60 trajectories in 30 scenarios" in text
    assert "taken as independent" not in text


@pytest.mark.parametrize("noise", [0.6, 1.8, 6])
def test_the_table_shows_the_bound_that_the_floor_is_tested_on(tmp_path, noise):
    found = audited(tmp_path, noise=noise)
    table = agreement_table(found.results, found.provenance.policy, {})
    for result, bound in zip(found.results, table.columns["Over floor"], strict=True):
        estimates = result.checks["alignment"].estimates
        decides = min(estimates[n].lower_bound for n in ("proven_margin", "proven_ceiling_margin"))
        shown = float(bound.replace("−", "-"))
        assert shown <= decides + 0.0005
        assert (shown > 0) == (decides > 0) == (noise < 1)


def test_a_run_without_scenarios_says_so_under_its_table(tmp_path):
    alone = [trajectory(f"t{n}", str(1 + n % 5)) for n in range(12)]
    run = score(alone, judge=FunctionJudge(), rubric=rubric(), out=tmp_path / "run")
    assert re.search("footnotesize.*taken as independent", written(run, tmp_path / "t.tex"))


def test_a_policy_reads_as_a_requirement_and_like_verdicts_share_a_paragraph(tmp_path):
    found = calibrated(tmp_path, "default")
    opening = written(tmp_path / "run", tmp_path / "r.html", certificate=found)
    assert "must pass the checks of agreement" in opening
    assert load_certificate(found).provenance.policy.description not in opening
    both = audited(tmp_path, judge="j", noise=1.8)
    [finding] = verdict_findings(both.results, both.provenance.policy)
    assert "tone of voice and pace" in finding.text


def test_one_scenario_is_named_before_labels_that_the_policy_refuses(tmp_path):
    world, one = World(), {"scenario": "party"}
    scores = write_csv(tmp_path / "j.csv", world.rows("j", world.rate(), **one))
    human = write_csv(tmp_path / "h.csv", world.labels(source="model", **one))
    out = str(calibrate(scores, human=human, out=tmp_path / "out"))
    assert 0 < out.index("labelled scenarios (found 1)") < out.index("does not accept model")
