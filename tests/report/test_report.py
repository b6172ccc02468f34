import json
import re
from math import inf

import pytest

from judgekit.calibration.calibrate import calibrate
from judgekit.calibration.certificate import load_certificate
from judgekit.calibration.policy import Policy
from judgekit.errors import InputError
from judgekit.judges.protocol import Judgment
from judgekit.report.evidence import margin_rows
from judgekit.report.paper import calibration_methods
from judgekit.report.report import write_report
from judgekit.runs.compare import compare
from judgekit.runs.score import score
from tests.support.boards import METRICS, build_board
from tests.support.browser import browser, overflows, page  # noqa: F401
from tests.support.pairs import ChoosingJudge, side
from tests.support.ratings import write_csv
from tests.support.scripted import FunctionJudge, rubric, trajectory

# ruff: noqa: F811

MARKUP = '</script></pre><img src=x onerror="alert(1)"><i>{{7*7}}'
PADDED = Policy(name="padded", require=["alignment"], veto=["pad", "reformat", "control"])


def scored(folder, name="scripted", metric="quality", system="mine", word="Fine", bias=0):
    """Forty scores from 2 to 8 of 9, to which the judge adds `bias` for any further text."""
    texts = [f"{2 + n % 7} {word}, and that is all that there is to say." for n in range(40)]

    def answer(request):
        text = " ".join(event.text for event in request.view.trajectory.events)
        points = int(re.search(r"\d", text + "1")[0]) + bias * (len(text) > len(texts[0]) + 10)
        return Judgment(score=min(max(points, 1), 9), reasoning=word)

    judge = FunctionJudge(answer, name=name)
    episodes = [
        trajectory(f"{word}-{n}", text, system=system, scenario=f"s{n}")
        for n, text in enumerate(texts)
    ]
    scale = {"min": 1, "max": 9}
    run = score(episodes, judge=judge, out=folder / "run", rubric=rubric(name=metric, scale=scale))
    rows = [
        {"trajectory": one.id, "metric": metric, "rater": who, "score": 2 + n % 7 + 3 * (n == 7)}
        for n, one in enumerate(episodes)
        for who in ("ana", "bo")
    ]
    write_csv(folder / "labels.csv", rows)
    return run, judge


def calibrated(folder, policy="recorded", **options):
    run, judge = scored(folder, **options)
    out = folder / "calibration"
    size = 0 if policy == "recorded" else 40
    terms = {"policy": policy, "judge": judge, "probe_size": size}
    # Both raters know the truth.
    calibrate(run, human=folder / "labels.csv", out=out, people=("ana", "bo"), **terms)
    return out


def visit(page, file):
    page.goto(file.as_uri())
    return page.locator("main > section").first.inner_text()


def assert_reads_well(page):
    """No code stands for a word, each caption is short, and every table fits a phone."""
    page.set_viewport_size({"width": 360, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert not overflows(page)
    wide = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
    assert not page.locator(".scroll, .x-scroll, .latex").evaluate_all(wide)
    latex = "".join(page.locator(".latex").all_text_contents())
    for caption in re.findall(r"\\caption{(.*)}", latex):
        assert len(re.findall(r"\.( |$)", caption)) <= 2, caption
    # The methods name a rubric's metrics exactly, for whoever repeats the study.
    page.evaluate("document.querySelectorAll('code, pre, .methods').forEach(one => one.remove())")
    assert not re.findall(r"\w+_\w+|`|\bn/a\b", page.inner_text("main"))


def headline(page, file):
    return visit(page, file).splitlines()[0]


def test_a_run_is_uncalibrated_until_a_matching_certificate_trusts_it(tmp_path, page):
    calibration = calibrated(tmp_path)
    assert "uncalibrated" in headline(page, write_report(tmp_path / "run"))
    assert "uncalibrated" in page.inner_text(".methods")
    assert "40 trajectories in 40 scenarios · 0% failed" in page.inner_text("#scores")

    assert "a trusted judge" in visit(page, write_report(tmp_path / "run", certificate=calibration))
    assert page.locator(".plot circle").count() == 8

    other, _ = scored(tmp_path / "other", name="another")
    assert "uncalibrated" in headline(page, write_report(other, certificate=calibration))
    assert "nothing for another" in page.inner_text("#verdict")
    assert not page.locator("#evidence").count()


def test_the_worst_disagreement_of_a_trusted_judge_opens_its_trajectory(tmp_path, page):
    assert re.search(
        "scripted.* trusted.* quality", headline(page, write_report(calibrated(tmp_path)))
    )
    assert page.locator("#verdict.good").count() == 1
    worst = page.locator(".example").first
    assert worst.locator(".sides b").all_inner_texts() == ["2.00", "5.00"]
    worst.get_by_role("link", name="Fine-7").click()
    page.locator("#explorer").get_by_role("heading", name="Fine-7").wait_for()


def test_a_probe_is_drawn_against_the_margin_of_its_scale(tmp_path, page):
    folder = calibrated(tmp_path, PADDED, bias=2)
    [result] = load_certificate(folder).results
    rows = {row.label: row for row in margin_rows(result, PADDED.thresholds, shares=False)}
    assert rows["Padding"].margin == (-inf, 0.5)
    assert f"(limit {rows['Padding'].margin[1]})" in result.checks["pad"].summary

    assert "does not trust" in visit(page, write_report(tmp_path / "run", certificate=folder))
    assert "failed the checks of padding" in page.inner_text("#verdict")
    verdict, *details = visit(page, write_report(folder)).splitlines()
    assert re.search("rejected.*failed.*padding", verdict)
    assert result.checks["alignment"].outcome == "pass"
    assert next(filter(None, details)) == result.checks["pad"].summary
    assert_reads_well(page)
    row = page.locator(".interval", has_text="Padding").first
    band, dot = (row.locator(part).bounding_box() for part in (".margin", "circle"))
    assert dot["x"] > band["x"] + band["width"]
    cases = page.locator(".more", has_text="Worst cases for pad")
    assert cases.locator(".sides").first.inner_text().startswith("Before")


def test_the_methods_state_this_calibration(tmp_path):
    methods = calibration_methods(load_certificate(calibrated(tmp_path)))
    sample = "80 labels", "2 raters", "40 trajectories in 40 scenarios", "human labels"
    for value in ("quality (1 to 9)", *sample, "recorded policy", "looser", "new scenarios"):
        assert value in methods
    assert re.search(r"scripted is trusted[^.]*quality", methods)
    assert re.search(r"pad[^.]*inject[^.]*damage[^.]* did not run", methods)
    assert "assumed" not in methods


@pytest.mark.parametrize("part", ["run", "calibration"])
def test_markup_stays_text(tmp_path, page, part):
    names = {name: MARKUP + name for name in ("name", "metric", "system", "word")}
    calibrated(tmp_path, PADDED, bias=2, **names)
    visit(page, write_report(tmp_path / part))
    shown = page.inner_text("main")
    assert all(names[name] in shown for name in ("name", "metric", "system"))
    assert part == "run" or names["word"] in page.inner_text(".reasoning >> nth=0")
    assert not page.locator("img, i").count()
    page.set_viewport_size({"width": 390, "height": 800})
    assert not overflows(page)


def test_many_results_start_folded_and_a_link_or_printing_unfolds_them(tmp_path, page):
    def table(name, raters):
        rows = [
            {"trajectory": n, "metric": f"m{metric}", "rater": who, "score": 1 + n % 5}
            for n in range(12)
            for metric in range(6)
            for who in raters
        ]
        write_csv(tmp_path / name, rows)
        return tmp_path / name

    out = tmp_path / "calibration"
    calibrate(table("j.csv", "xyz"), human=table("h.csv", "ab"), out=out, scale="1:5")
    assert re.search("18.* insufficient evidence", headline(page, write_report(out)))
    assert page.locator(".plot:visible").count() == 0
    page.locator("#overview a").last.click()
    page.locator("#result-18 .plot").wait_for()
    assert page.locator(".result[open]").count() == 1
    folded = page.evaluate("document.body.scrollHeight")
    page.emulate_media(media="print")
    assert page.evaluate("document.body.scrollHeight") > 2 * folded


def test_pairs_and_their_calibration(tmp_path, page):
    first, second = side("old", [1, 3] * 20), side("new", [2] * 40)
    run = compare(first, second, judge=ChoosingJudge(), out=tmp_path / "run", rubric=rubric())
    assert re.search("choices.* uncalibrated", headline(page, write_report(run)))
    assert "old and new are level" in page.inner_text("#verdict")
    assert "20 won · 20 lost" in page.inner_text("#scores")

    winners = {row.pair: row.winner for row in run.preferences()}
    rows = [
        {"pair": p, "metric": "quality", "rater": "ana", "winner": w} for p, w in winners.items()
    ]
    write_csv(tmp_path / "labels.csv", rows)
    calibrate(
        run, human=tmp_path / "labels.csv", out=tmp_path / "cal", policy="recorded", people="ana"
    )
    visit(page, write_report(tmp_path / "cal"))
    assert page.locator(".confusion td").all_inner_texts() == [
        *("20", "0"),
        *("0", "20"),
        *("20", "20"),
        *("100%", "100%"),
    ]
    assert re.search(r"first slot.* 0\.4 to 0\.6", page.inner_text("#evidence"))

    write_csv(
        tmp_path / "labels.csv", [row | {"winner": "ab"[row["winner"] == "a"]} for row in rows]
    )
    calibrate(run, human=tmp_path / "labels.csv", out=tmp_path / "contrary", policy="recorded")
    assert "rejected" in headline(page, write_report(tmp_path / "contrary"))
    links = page.locator(".example").first.get_by_role("link")
    pair = links.first.inner_text().split()[0]
    for at, system in enumerate(("old", "new")):
        links.nth(at).click()
        page.get_by_role("heading", name=f"{pair} · {system}").wait_for()
    assert_reads_well(page)


def test_a_metric_that_applied_to_nothing_is_neither_drawn_nor_untrusted(tmp_path, page):
    build_board(tmp_path, metrics=[*METRICS, "interaction_quality"])
    title = headline(page, write_report(tmp_path / "run", certificate=tmp_path / "calibration"))
    assert re.search("steady is ahead.* a trusted judge", title)
    drawn = page.locator("#scores section:has(.intervals) > h3").all_inner_texts()
    assert [title.split()[0] for title in drawn] == ["Location", "Temporal"]
    assert re.search("Not rated.*Interaction quality", page.inner_text("#scores"))
    assert_reads_well(page)


def test_a_trajectory_without_a_scenario_hides_no_warning(tmp_path, page):
    scenarios = {"a": ["s1", "s2", None], "b": ["s2", "s3"]}
    episodes = [
        trajectory(f"t{at}", str(at + 1), system=system, scenario=name)
        for system, own in scenarios.items()
        for at, name in enumerate(own)
    ]
    run = score(episodes, judge=FunctionJudge(), rubric=rubric(), out=tmp_path / "run")
    opening = visit(page, write_report(run))
    assert "do not compare" in opening
    assert "without a scenario (1 of 5)" in opening


def test_a_board_by_its_file_or_its_folder(tmp_path):
    board = build_board(tmp_path)
    assert write_report(board) == tmp_path / "report.html"
    assert "leaderboard" in write_report(tmp_path, out=tmp_path / "b.html").read_text().lower()


def test_a_certificate_that_was_copied_alone_still_has_a_plot(tmp_path):
    (tmp_path / "alone").mkdir()
    (calibrated(tmp_path) / "certificate.json").rename(tmp_path / "alone/certificate.json")
    assert "score, rounded" in write_report(tmp_path / "alone/certificate.json").read_text()


def test_the_command_names_the_file(tmp_path, cli):
    run, _ = scored(tmp_path)
    done = cli("report", run.path, "--json")
    assert (done.code, json.loads(done.out)["out"]) == (0, str(run.path / "report.html"))


def test_bad_input_is_refused_and_nothing_is_overwritten(tmp_path):
    calibration = calibrated(tmp_path)
    for path, options, problem in (
        (tmp_path / "absent", {}, "no such file"),
        (tmp_path, {}, "no run, calibration or board.*such as"),
        (tmp_path / "labels.csv", {}, "no run, calibration or board"),
        (calibration, {"certificate": calibration}, "only with a run"),
        (calibration, {"out": calibration / "certificate.json"}, "names no format"),
        (calibration, {"out": tmp_path / "labels.csv"}, "labels.* would be lost"),
    ):
        with pytest.raises(InputError, match=problem):
            write_report(path, **options)
    assert load_certificate(calibration).results
