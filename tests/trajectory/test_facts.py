from tests.support.town import act, at, party, say, view

NEWS = [{"id": "invitation", "source": "Ana", "keywords": ["party", "派对"]}]


def spread(*events):
    return view(*events, news=NEWS).facts.to_json()["news"][0]


def chain(*events):
    return [(each["heard_from"], each["who"]) for each in spread(*events)["heard"]]


def totals(rows):
    return [(row.name, row.minutes) for row in rows]


def test_places_linger_and_activities_end():
    facts = view(
        act("Bo", "Home", "08:00", "09:00", text="eats"),
        act("Bo", "Park", "10:00", text="runs"),
        act("Bo", "home", "10:30", "11:00", text="Eats"),
    ).facts
    assert totals(facts.places) == [("Home", 150), ("Park", 30)]
    assert totals(facts.activities) == [("eats", 90), ("runs", 30)]


def test_who_talked_to_whom():
    events = [say("Ana", "Hi", ["Bo", "Cy"]), say("Ana", "So?", "Bo"), say("Bo", "Hm")]
    talks = view(*events, say("Cy", "", "Ana")).facts.talks
    assert [(t.speaker, t.listener, t.utterances, t.first_event) for t in talks] == [
        ("Ana", "Bo", 2, 1),
        ("Ana", "Cy", 1, 1),
        ("Bo", None, 1, 3),
    ]


def test_news_spreads_in_order_of_time():
    assert spread(
        say("Bo", "来参加派对吧", "Cy", "11:00"),
        say("Ana", "A PARTY!", "Bo", "10:00"),
        say("Ana", "The party, yes", "Cy", "12:00"),
        act("Di", text="thinks of a party", kind="think"),
    ) == {
        "id": "invitation",
        "source": "Ana",
        "heard": [
            {
                "who": "Bo",
                "heard_from": "Ana",
                "time": at("10:00:00"),
                "event": 2,
                "from_source": True,
            },
            {
                "who": "Cy",
                "heard_from": "Bo",
                "time": at("11:00:00"),
                "event": 1,
                "from_source": True,
            },
        ],
        "mentioned_unheard": [],
        "never_heard": ["Di"],
        "recorded": True,
    }


def test_an_echo_does_not_explain_an_unprompted_mention():
    found = spread(act("Ana"), say("Bo", "A party?", "Cy"), say("Cy", "A party!", "Bo"))
    assert found["mentioned_unheard"] == [{"who": "Bo", "time": None, "event": 2}]
    assert [(each["who"], each["from_source"]) for each in found["heard"]] == [("Cy", False)]
    assert found["never_heard"] == ["Bo"]


def test_a_keyword_must_start_a_word():
    assert chain(say("Ana", "counterparty", "Bo"), say("Ana", "partying", "Cy")) == [("Ana", "Cy")]


def test_unaddressed_speech_reaches_those_nearby_or_without_places_everyone():
    others = [act("Bo", "Cafe:bar"), act("Cy", "Park"), act("Di")]
    assert chain(*others, say("Ana", "party", location="cafe")) == [("Ana", "Bo")]
    assert len(chain(*others, say("Ana", "party"))) == 3


def test_the_text_of_a_big_run_is_bounded_and_the_json_whole():
    def run(size):
        names = [f"Agent {number:03}" for number in range(size)]
        events = [
            act(name, f"Room {hour}", f"{hour}:00", text=f"task {hour} " * 50)
            for hour in range(10, 21)
            for name in names
        ]
        return view(*events, **party(names, "Room 17"))

    big, bigger = run(100), run(300)
    assert len(bigger.facts_text) < len(big.facts_text) + 10
    assert "240 more attendance records, with 50%" in bigger.facts_text
    assert "60 minutes at Room 12 and 7 more places." in bigger.facts_text
    assert "and 7 more activities." in bigger.facts_text
    assert "270 more agents" in bigger.facts_text
    assert len(bigger.facts.to_json()["attendance"]) == 300


def test_steps_and_walks_count_towards_their_activity():
    facts = view(
        act("Bo", "Home", "08:00", text="studying (reading (slowly))"),
        act("Bo", "outdoors", "08:30", text="on the way to Cafe, for lunch (ordering)"),
        act("Bo", "outdoors", "08:40", text="on the way to College"),
        act("Bo", "College", "09:00", "10:00", text="studying (taking notes)"),
    ).facts
    assert totals(facts.activities) == [("studying", 110), ("lunch", 10)]


def test_without_speech_it_is_not_recorded_who_heard():
    seen = view(act("Ana"), act("Bo"), news=NEWS)
    [found] = seen.facts.news
    assert (found.recorded, found.never_heard) == (False, ())
    assert "not recorded" in seen.facts_text
    assert "nobody" not in seen.facts_text


def test_every_agent_has_its_own_facts_however_many_there_are():
    names = [f"Guest {n}" for n in range(70)]
    events = [act(name, "Cafe", "17:00", "19:00") for name in names]
    invitation = say("Ana", "A party!", start="18:00", location="Cafe")
    facts = view(*events, invitation, news=NEWS, **party(names)).facts
    shown = list(facts.statements())
    assert not any(one.text.startswith(f"{names[-1]} ") for one in shown)
    # Its attendance, the news, its places and its activities.
    own = facts.statements_about(names[-1])
    assert [one.text.startswith(names[-1]) for one in own] == [True] * 4


def test_a_list_that_is_cut_says_what_the_rest_are():
    names = [f"Guest {n}" for n in range(11)]
    seen = view(*(say("Ana", "A party!", name) for name in names * 2), news=NEWS)
    assert "[10] and 1 more agent." in seen.facts_text
    assert "(2 times) and 8 more agents." in seen.facts_text
