import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold

from benchmarks.fidelity_reasons import PLANTED, POWERED_PANEL, RESPONDENTS, replicate, write_panel
from judgekit.errors import InputError
from judgekit.fidelity.readout import Readout, ReadoutErrors, echo, readout_errors
from judgekit.fidelity.reasons import audit_reasons
from judgekit.judges.protocol import Judgment
from judgekit.metrics.rubric import Rubric
from judgekit.testing import ScriptedJudge
from tests.support.llm_server import LLMServer

EXAMPLE = Path(__file__).parents[2] / "fixtures/fidelity/reasons"


def left_out(audit, cause):
    [note] = [note for note in audit.notes if cause in note and "left out" in note]
    return int(note.rpartition(" ")[2].rstrip("."))


@pytest.fixture
def panel(tmp_path):
    return write_panel(tmp_path, "faithful", np.random.default_rng(1), 24)


def edit(path, change):
    rows = change(list(csv.DictReader(path.read_text().splitlines())))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def first_row(**cells):
    return lambda rows: [rows[0] | cells, *rows[1:]]


def errors(audit):
    return {figure.name: figure.estimate.value for figure in audit.sections[0].figures}


@pytest.mark.parametrize(("kind", "flag"), PLANTED.items())
def test_a_planted_failure_is_found(kind, flag):
    size = POWERED_PANEL if kind == "someone_else" else RESPONDENTS  # Its flag has little power.
    assert flag in replicate(kind, 1, np.random.default_rng(0), size)[0].flags


def test_a_faithful_simulator_is_not_flagged():
    audits = replicate("faithful", 3, np.random.default_rng(0))
    assert [audit.outcome for audit in audits] == ["not_flagged"] * 3


def test_the_readout_is_fitted_to_other_peoples_reasons_and_held_fixed():
    rng = np.random.default_rng(0)
    context, human, simulated = rng.normal(size=(3, 60, 2))
    outcomes, respondents = rng.normal(size=60), np.arange(60) // 2
    found = readout_errors(
        outcomes,
        context=context,
        human=human,
        simulated=simulated,
        respondents=respondents,
        items=np.arange(60) % 2,
    )
    for train, test in GroupKFold(5, shuffle=True, random_state=0).split(human, None, respondents):
        model = Ridge().fit(np.hstack([context, human])[train], outcomes[train])
        predicted = model.predict(np.hstack([context, simulated])[test])
        assert found.simulated[test] == pytest.approx(np.abs(predicted - outcomes[test]))


def test_the_order_of_rows_changes_nothing(panel):
    before = audit_reasons(panel[0], reference=panel[1])
    edit(panel[1], lambda rows: rows[::-1])
    assert audit_reasons(panel[0], reference=panel[1]) == before


def test_a_family_spelled_two_ways_counts_once(panel):
    before = audit_reasons(panel[0], reference=panel[1])
    edit(panel[1], lambda rows: [{name.upper(): row[name] for name in row} for row in rows])
    assert audit_reasons(panel[0], reference=panel[1]) == before


def test_a_row_without_a_code_leaves_every_control(panel):
    edit(panel[0], first_row(**{"reason.price": ""}))
    gap = audit_reasons(panel[0], reference=panel[1])
    edit(panel[0], lambda rows: rows[1:])
    absent = audit_reasons(panel[0], reference=panel[1])
    assert errors(gap) == pytest.approx(errors(absent))
    assert left_out(gap, "outcome") == 1
    assert left_out(absent, "Human") == 1


def test_context_that_gives_the_outcome_away_leaves_nothing_to_test(panel):
    edit(panel[1], lambda rows: [row | {"context.leak": row["outcome"]} for row in rows])
    audit = audit_reasons(panel[0], reference=panel[1])
    assert errors(audit)["no reasons"] < 0.05
    assert audit.outcome == "inconclusive"


def test_few_respondents_are_inconclusive(panel):
    edit(panel[0], lambda rows: rows[:12])
    audit = audit_reasons(panel[0], reference=panel[1])
    assert (audit.outcome, audit.sections) == ("inconclusive", ())


def test_a_judge_codes_rationales_blind_and_is_compared_with_the_tables(panel):
    seen = []

    def read(request):
        seen.append(text := request.view.text())
        name = request.metric.name
        if f"good {name}" in text:
            return "positive"
        return "negative" if f"poor {name}" in text else "absent"

    edit(panel[1], first_row(outcome="4.3217"))
    audit = audit_reasons(
        panel[0], reference=panel[1], judge=ScriptedJudge(quality=read), codebook="reasons"
    )
    assert errors(audit) == pytest.approx(errors(audit_reasons(panel[0], reference=panel[1])))
    assert [figure.estimate.value for figure in audit.sections[-1].figures] == [1] * 5
    assert all(figure.estimate.low < 1 for figure in audit.sections[-1].figures)
    assert not any("4.3217" in text or "kettle" in text for text in seen)
    assert any("uncalibrated" in note for note in audit.notes)


def test_a_failed_call_is_not_an_absent_reason(panel):
    edit(panel[0], lambda rows: rows[:3])
    judge = ScriptedJudge(quality=lambda request: Judgment.failed("refused"))
    audit = audit_reasons(panel[0], reference=panel[1], judge=judge, codebook="reasons")
    assert left_out(audit, "a code") == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (first_row(**{"reason.need": "2"}), "line 2: column 'reason.need': '2' is not 1, 0 or -1"),
        (first_row(outcome="high"), "line 2: column 'outcome': 'high' is not a number"),
        (first_row(item="i1"), "line 3: .* answers 'i1' a second time"),
        (first_row(respondent=""), "line 2: column 'respondent'.*empty"),
        (first_row(**{"reason.smell": "1"}), "no column named 'reason.smell'"),
        (lambda rows: [rows[0] | {"item": "other"}], "Use the same ids"),
    ],
)
def test_bad_tables_are_refused(panel, change, message):
    edit(panel[1], change)
    with pytest.raises(InputError, match=message):
        audit_reasons(panel[0], reference=panel[1])


def test_coding_needs_a_judge_and_signed_labels(panel):
    with pytest.raises(InputError, match="both a judge and a codebook"):
        audit_reasons(panel[0], reference=panel[1], codebook="reasons")
    with pytest.raises(InputError, match="other labels for relevance"):
        audit_reasons(
            panel[0],
            reference=panel[1],
            judge=ScriptedJudge(),
            codebook=EXAMPLE.parents[2] / "rubrics/dialogue.yaml",
        )


def test_a_codebook_cannot_ask_about_units(panel):
    family = {"name": "price", "question": "Is it?", "labels": ["positive", "absent", "negative"]}
    codebook = Rubric(name="shop", metrics=[family | {"scope": "step"}])
    with pytest.raises(InputError, match="units in price"):
        audit_reasons(panel[0], reference=panel[1], judge=ScriptedJudge(), codebook=codebook)


def test_echo_needs_no_spaces_between_words():
    assert echo("折叠水壶九十秒", "这款折叠水壶九十秒烧开") == 1
    assert echo("too dear for me", "A folding kettle") == echo("", "A folding kettle") == 0


def test_the_example_on_the_command_line(cli, tmp_path):
    tables = (EXAMPLE / "simulated.csv", "--reference", EXAMPLE / "people.csv")
    result = cli("fidelity", "reasons", *tables, "--json", "--out", tmp_path / "audit")
    assert result.code == 0
    assert "worse_than_none" in json.loads(result.out)["flags"]
    assert (tmp_path / "audit/audit.json").exists()


@pytest.mark.parametrize(
    ("written", "note"), [(0, "Echo is not measured"), (25, "left out of echo: 75.")]
)
def test_a_missing_rationale_is_not_one_without_echo(tmp_path, written, note):
    for name, filled in (("people.csv", written), ("simulated.csv", 100)):
        rows = (
            f"{at},tea,{at % 3},{at % 3 - 1},Cheap tea,{'Cheap tea' if at < filled else ''}\n"
            for at in range(100)
        )
        header = "respondent,item,outcome,reason.price,stimulus,rationale\n"
        (tmp_path / name).write_text(header + "".join(rows))
    audit = audit_reasons(tmp_path / "simulated.csv", reference=tmp_path / "people.csv")
    assert "echo" not in audit.flags
    assert note in " ".join(audit.notes)


def test_a_dry_run_counts_every_family(cli, panel):
    edit(panel[0], lambda rows: rows[:1])
    with LLMServer(json.dumps({"evidence": [], "reasoning": "It is.", "category": 2})) as server:
        judge = ("--judge", "openai/test", "--api-base", server.url, "--codebook", "reasons")
        command = ("fidelity", "reasons", panel[0], "--reference", panel[1], *judge, "--json")
        forecast = cli(*command, "--dry-run").json
        assert not server.requests
        cli(*command)
        assert forecast["cost"]["calls"] == len(server.requests) >= 5
        assert cli(*command, "--dry-run").json["cost"]["calls"] == 0


def test_no_interval_has_zero_width(panel):
    audit = audit_reasons(panel[1], reference=panel[1])
    found = {(s.title, f.name): f.estimate for s in audit.sections for f in s.figures}
    assert all(each.low is None or each.high - each.low > 0.01 for each in found.values())
    assert found["Error saved, on the same rows", "simulated over human reasons"].reason
    unseen = found["Echo of the stimulus", "simulated"]
    assert unseen.value == unseen.low == 0
    assert 1 / 24 < unseen.high < 3 / 24


def test_an_open_question_says_how_many_respondents_would_settle_it():
    def open_questions(copies):
        # Shuffling costs 0 on average, give or take 0.5, and the margin is 0.05.
        ones, spread = np.ones(100 * copies), np.resize([0.5, -0.5], 100 * copies)
        errors = ReadoutErrors(
            none=ones,
            human=ones / 2,
            simulated=ones / 2,
            shuffled=ones / 2 + spread,
            human_valence=ones,
            simulated_valence=ones,
        )
        return Readout(errors, None, np.arange(len(ones))).open_questions()

    # 100 * ((2.394 + 1.282) * 0.0503 / 0.05)^2 + 2.394^2 / 2 = 1368
    assert open_questions(1) == [
        "It stays open whether simulated reasons beat shuffled ones. If the estimate holds, about "
        "1,400 respondents in all would show that they gain next to nothing, with 90% power."
    ]
    assert open_questions(14) == []


def test_an_inconclusive_audit_names_what_stays_open(panel):
    edit(panel[1], lambda rows: [row | {"outcome": "3"} for row in rows])
    audit = audit_reasons(panel[0], reference=panel[1])
    assert audit.outcome == "inconclusive"
    assert any("no number of respondents would show" in note for note in audit.notes)


@pytest.mark.parametrize(
    ("label", "said"), [("positive", "on price, under positive"), ("absent", "absent in every")]
)
def test_a_coder_that_tells_no_rationales_apart_is_named(label, said):
    files = EXAMPLE / "simulated.csv", EXAMPLE / "people.csv"
    audit = audit_reasons(
        files[0], reference=files[1], judge=ScriptedJudge(quality=label), codebook="reasons"
    )
    assert said in " ".join(audit.notes)
    assert "under absent." not in " ".join(audit.notes)  # One family alone may well be rare.
