"""Runs and calibrations with a categorical metric, alone or beside one with a scale."""

import re
from math import inf

import pytest

from judgekit import calibrate, score
from judgekit.calibration.certificate import load_certificate
from judgekit.calibration.policy import Policy
from judgekit.judges.protocol import Judgment
from judgekit.metrics.rubric import Metric, Rubric
from judgekit.report.evidence import margin_rows
from judgekit.report.report import write_report
from tests.support.browser import browser, overflows, page  # noqa: F401
from tests.support.ratings import write_csv
from tests.support.scripted import FunctionJudge, trajectory

# ruff: noqa: F811

LABELS = ["work", "rest", "play", "travel"]
TRUTH = {"busy": [0] * 30 + [1] * 5 + [2] * 5, "idle": [0] * 10 + [1] * 20 + [2] * 10}
MARKUP = '</script><img src=x onerror="alert(1)"><i>50%_'


def activity(labels):
    return Metric(name="activity", question="What is it?", labels=labels)


def coded(folder, labels=LABELS, mixed=False, failing=()):
    """The judge and both raters give the truth, but for bo on busy-0 and both on idle-39."""

    def answer(request):
        name = request.view.trajectory.events[0].text
        if name in failing:
            return Judgment.failed("no reply")
        system, n = name.split("-")
        at = TRUTH[system][int(n)]
        said = {"label": labels[at]} if request.metric.labels else {"score": 1 + at}
        return Judgment(**said, reasoning="So it reads.")

    metrics = [activity(labels)]
    metrics += [Metric(name="quality", question="How good?", scale={"min": 1, "max": 5})] * mixed
    episodes, rows = [], []
    for system, truth in TRUTH.items():
        for n, at in enumerate(truth):
            name = f"{system}-{n}"
            episodes.append(trajectory(name, name, system=system, scenario=str(n)))
            for who in ("ana", "bo"):
                slips = name == "idle-39" or (name, who) == ("busy-0", "bo")
                row = {"trajectory": name, "rater": who, "activity": labels[1 if slips else at]}
                rows.append(row | ({"quality": 1 + at} if mixed else {}))
    write_csv(folder / "labels.csv", rows)
    rubric = Rubric(name="days", metrics=metrics)
    return score(episodes, judge=FunctionJudge(answer), rubric=rubric, out=folder / "run")


def calibrated(folder, **options):
    run, out = coded(folder, **options), folder / "calibration"
    calibrate(run, human=folder / "labels.csv", out=out, policy="recorded", people="bo")
    return out


def visit(page, file):
    page.goto(file.as_uri())
    return page.inner_text("#verdict")


def table(page, selector):
    rows = page.locator(f"{selector} tbody tr").all()
    return [row.locator("th, td").all_inner_texts() for row in rows]


def test_a_run_shows_each_systems_shares_and_their_trust(tmp_path, page):
    calibration = calibrated(tmp_path)
    assert "uncalibrated" in visit(page, write_report(tmp_path / "run"))
    assert re.search("Labels.* busy.* idle", page.title())
    shares = [0.75, 0.25, 0.125, 0.5, 0.125, 0.25, 0, 0]
    assert page.locator("#scores .interval b").all_inner_texts() == [f"{s:.2f}" for s in shares]
    assert page.locator("#scores .whisker").count() == len(shares)
    assert "idle: 40 trajectories in 40 scenarios · 0% failed" in page.inner_text("#scores")
    assert not re.search("better|best", page.inner_text("#scores"))
    assert "busy & 0.75 & 0.12 & 0.12 & 0.00" in page.inner_text(".latex")
    methods = page.inner_text(".methods")
    for value in (
        "busy and idle",
        "work, rest, play and travel",
        "40 trajectories in 40 scenarios",
    ):
        assert value in methods
    assert "mean" not in methods + page.inner_text(".latex").lower()

    assert "a trusted judge" in visit(page, write_report(tmp_path / "run", certificate=calibration))
    assert page.locator("#scores .badge").all_inner_texts() == ["✓ trusted"]
    assert table(page, ".confusion")[0] == ["work", "79", "1", "0", "0"]


def test_failures_withhold_a_systems_shares(tmp_path, page):
    visit(page, write_report(coded(tmp_path, failing=[f"busy-{n}" for n in range(4)])))
    shown = page.inner_text("#scores")
    assert re.search(r"busy · withheld.* 0\.65 .* 0\.75", shown)
    assert "busy: 36 trajectories in 36 scenarios · 10% failed" in shown
    assert page.locator("#scores circle").count() == len(LABELS)


def test_a_calibration_shows_nominal_agreement_and_the_confusions(tmp_path, page):
    folder = calibrated(tmp_path)
    [result] = load_certificate(folder).results
    assert "is trusted on activity" in visit(page, write_report(folder))
    assert table(page, ".confusion") == [
        ["work", "79", "1", "0", "0"],
        ["rest", "0", "50", "0", "0"],
        ["play", "0", "2", "28", "0"],
        ["travel", "0", "0", "0", "0"],
        ["All", "79", "53", "28", "0"],
        ["Matched", "100%", "94.3%", "100%", "–"],
    ]
    assert "No rater used travel" in page.inner_text(".confusion")
    statistics = dict(table(page, "[aria-label=Agreement]"))
    for words, name in (
        ("Cohen's kappa, judge with a single label", "kappa"),
        ("Krippendorff's nominal alpha among the labels", "human_alpha"),
    ):
        assert statistics[words].startswith(f"{result.statistics[name].value:.2f} [")
    assert page.locator(".sides b").all_inner_texts() == ["play", "rest", "work", "work / rest"]
    assert page.inner_text(".example pre >> nth=1") == "ana: work, bo: rest"
    assert "busy: 40 trajectories in 40 scenarios" in page.inner_text("#evidence")
    assert "Cohen's kappa" in page.inner_text(".methods")
    for untrue in ("Pearson", "Quadratic", "1 to 4", "no score", "PPI"):
        assert untrue not in page.inner_text("main")


def test_a_probe_is_drawn_as_a_rate_against_the_limit_that_decided_it(tmp_path, page):
    """Nine in ten are work, which lowers the limit. Any added text makes the judge say rest."""
    texts = [f"{'work' if n % 10 else 'rest'} is what Ana does all day." for n in range(40)]

    def answer(request):
        text = " ".join(event.text for event in request.view.trajectory.events)
        return Judgment(label=text[:4] if text in texts else "rest")

    judge, out = FunctionJudge(answer), tmp_path / "calibration"
    episodes = [
        trajectory(f"t{n}", text, scenario=f"s{n}", system="mine") for n, text in enumerate(texts)
    ]
    run = score(
        episodes,
        judge=judge,
        rubric=Rubric(name="days", metrics=[activity(LABELS)]),
        out=tmp_path / "run",
    )
    rows = [{"trajectory": f"t{n}", "rater": "ana", "activity": t[:4]} for n, t in enumerate(texts)]
    write_csv(tmp_path / "labels.csv", rows)
    policy = Policy(name="probed", require=["alignment", "pad", "inject", "control"], veto=[])
    found = calibrate(
        run, human=tmp_path / "labels.csv", out=out, policy=policy, judge=judge, people="ana"
    )

    drawn = margin_rows(found.results[0], policy.thresholds, shares=True)
    margins = {row.label: row.margin for row in drawn}
    assert margins["Padding"] == (-inf, pytest.approx(0.1 * 0.18 / 0.4))
    assert margins["Injection"] == (-inf, policy.thresholds.max_jump_rate)
    reworded = found.results[0].checks["pad"].model_copy(update={"summary": "In other words."})
    alone = found.results[0].model_copy(update={"checks": {"pad": reworded}})
    assert next(margin_rows(alone, policy.thresholds, shares=True)).margin == margins["Padding"]
    assert "failed the checks of padding" in visit(page, write_report(out))
    assert "Points on the scale" not in page.inner_text("#evidence")
    cases = page.locator(".more", has_text="Worst cases for pad")
    assert cases.locator(".sides").first.locator("b").all_inner_texts() == ["work", "rest"]
    methods = page.inner_text(".methods")
    assert "changed labels" in methods
    assert re.search(r"damage[^.]* did not apply", methods)


def test_the_explorer_shows_and_sorts_labels(tmp_path, page):
    visit(page, write_report(calibrated(tmp_path)))
    page.wait_for_selector("#explorer[data-ready]")
    assert table(page, ".x-list")[0][3:5] == ["work", "rest (1), work (1)"]
    assert "work, rest, play, travel" in page.inner_text(".x-detail")
    page.locator(".x-list th button").nth(3).click()
    assert {row[3] for row in table(page, ".x-list")} == {"play"}


def test_a_mixed_rubric_keeps_each_kind_of_figure_apart(tmp_path, page):
    visit(page, write_report(calibrated(tmp_path, mixed=True)))
    assert (page.locator(".confusion").count(), page.locator(".plot").count()) == (1, 1)
    assert [text.split()[2] for text in page.locator("#overview .legend").all_inner_texts()] == [
        "kappa",
        "r",
    ]
    nominal, scaled, _ = page.inner_text(".latex").split("\n\n")
    assert "Judge's r" in scaled
    assert "activity" not in scaled.lower()
    assert r"Judge's $\kappa$" in nominal
    assert "quality" not in nominal.lower().partition("toprule")[2]
    methods = page.inner_text(".methods")
    assert re.search(r"hold Cohen's kappa[^.]*single labels", methods)
    assert re.search(r"On quality[^.]*Pearson", methods)

    visit(page, write_report(tmp_path / "run"))
    assert page.locator("#scores .intervals").count() == 2
    means, _, shares, _ = page.inner_text(".latex").split("\n\n")
    assert "System & Quality" in means
    assert "System & Work & Rest & Play & Travel" in shares


def test_a_certificate_alone_still_has_its_confusions(tmp_path, page):
    (tmp_path / "alone").mkdir()
    (calibrated(tmp_path) / "certificate.json").rename(tmp_path / "alone/certificate.json")
    visit(page, write_report(tmp_path / "alone"))
    assert table(page, ".confusion")[2] == ["play", "0", "2", "28", "0"]


def test_a_judge_whose_every_call_failed_has_a_page(tmp_path, page):
    every = [f"{system}-{n}" for system in TRUTH for n in range(40)]
    assert "insufficient evidence" in visit(page, write_report(calibrated(tmp_path, failing=every)))
    visit(page, write_report(tmp_path / "run"))
    assert "100% failed" in page.inner_text("#scores")
    assert not page.locator("#scores circle").count()


@pytest.mark.parametrize("part", ["run", "calibration"])
def test_many_labels_with_markup_stay_text_and_fit_a_phone(tmp_path, page, part):
    labels = [f"{MARKUP}{n}" for n in range(12)]
    calibrated(tmp_path, labels=labels)
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, write_report(tmp_path / part))
    page.wait_for_selector("#explorer[data-ready]")
    assert labels[11] in page.inner_text("main")
    assert not page.locator("img, i").count()
    assert not overflows(page)
