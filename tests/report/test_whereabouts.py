import pytest

from judgekit.report.whereabouts import whereabouts
from tests.support.town import act, party, say, view


def chart_of(*events, **scenario):
    return whereabouts(view(*events, **scenario).trajectory)


def visits(chart, who):
    """As (place, minutes from the start, minutes, event)."""
    [lane] = [lane for lane in chart["lanes"] if lane["who"] == who]
    return [
        (chart["places"][place], (start - chart["start"]) / 60, (end - start) / 60, event)
        for place, start, end, event in lane["visits"]
    ]


WALK = (
    act("Bo", "Town:Home:bed", "16:00"),
    act("Bo", "Town:home:kitchen", "16:30"),
    act("Bo", "Town:Cafe:counter", "17:10"),
    act("Bo", "Town:Cafe:garden", "18:00", "18:30"),
)


def test_rooms_of_one_building_are_one_visit_that_leads_to_its_first_event():
    chart = chart_of(*WALK, **party())
    assert visits(chart, "Bo") == [("Home", 0, 70, 1), ("Cafe", 70, 80, 3)]


def test_a_room_that_an_appointment_names_is_a_place_of_its_own_and_gets_the_first_colour():
    chart = chart_of(*WALK, **party(place="garden"))
    assert visits(chart, "Bo")[1:] == [("Cafe", 70, 50, 3), ("Cafe: garden", 120, 30, 4)]
    assert chart["places"][0] == "Cafe: garden"


def test_within_one_building_the_rooms_are_the_places():
    chart = chart_of(act("Bo", "Home:bed", "08:00"), act("Bo", "Home:hall", "09:00", "09:30"))
    assert chart["places"] == ["Home: bed", "Home: hall"]


def test_someone_expected_who_never_appears_has_an_empty_lane():
    assert visits(chart_of(*WALK, **party(who="Cy")), "Cy") == []


def test_utterances_of_one_moment_are_one_tick():
    lines = [say("Bo", text, start=time) for text, time in [("a", "17:00"), ("b", "17:00")]]
    chart = chart_of(*WALK, *lines, say("Bo", "c", start="17:05"))
    assert [event for _, event in chart["lanes"][0]["speech"]] == [5, 7]


def test_a_change_of_zone_does_not_stretch_a_visit():
    chart = chart_of(act("Bo", "Cafe", "17:00+02:00", "17:00+01:00"), **party())
    assert visits(chart, "Bo") == [("Cafe", 0, 60, 1)]
    assert chart["appointments"][0]["start"] == chart["start"]


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (act("Bo", "Cafe"), "no clock"),
        (act("Bo", "Cafe", "17:00"), "single instant"),
        (act("Bo", None, "17:00", "18:00"), "no agent in a place"),
    ],
)
def test_without_a_clock_or_a_place_it_says_why(event, reason):
    assert reason in chart_of(event)["missing"]
