"""History's decisions, on plain values: no compiler and no database."""

from dataclasses import replace

import pytest

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Confirmation, Event, RecordedEvent, Severity, State
from kerneldrift.schema.history import confirmation, flips, line, news, reverts, staleness
from kerneldrift.schema.history.comparing import Comparer
from kerneldrift.schema.history.identity import Earlier, Standing
from kerneldrift.schema.history.inheritance import inherit
from kerneldrift.schema.history.line import Node, Rewrite
from kerneldrift.schema.history.news import Announcement
from kerneldrift.schema.history.steps import Placed, judge_steps
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.results import Outcome, Result
from kerneldrift.schema.revisions import Revision
from tests.support.archive import CRASH, MemoryArchive

X, Y = (Cell(name, "spir64", "O2", "device", "c", name) for name in "xy")
TOLD = Announcement(None, {"team": "<1@example.org>"})
TRIAGED = Standing(State.EXPECTED, "Planned", TOLD, Confirmation.DONE)


def node(position, **fields):
    return Node(position, 1, f"r{position}", position, f"r{position - 1}", **fields)


def placed(
    start, end, old, new, cells=(X,), key="attribute:a", severity=Severity.ATTRIBUTE, **fields
):
    changes = tuple(Change(cell, "f", key, old, new, severity) for cell in cells)
    event = Event(severity, key, old, new, "", changes)
    before, after = node(start, **fields), node(end, **fields)
    return Placed(event, after, before, after, frozenset([X, Y]))


def steps_of(archive):
    found = judge_steps(Comparer(archive, Policy()), archive.line()).events
    return [(p.before.name, p.after.name, p.event.key, p.event.old, p.event.new) for p in found]


def test_a_change_is_sought_across_a_revision_that_crashes():
    assert steps_of(MemoryArchive("1", CRASH, "2")) == [
        ("r1", "r2", "outcome", "ok", "crash"),
        ("r1", "r3", "attribute:a", "1", "2"),
        ("r2", "r3", "outcome", "crash", "ok"),
    ]


@pytest.mark.parametrize(
    ("last", "expected"), [("1", []), ("2", [("r1", "r3", "attribute:a", "1", "2")])]
)
def test_a_flip_is_no_change_and_hides_none(last, expected):
    assert steps_of(MemoryArchive("1", ["2", "1"], last)) == expected


def test_a_change_moves_to_the_merged_commit_that_shows_it():
    archive = MemoryArchive("1", "2")
    archive.add_inside(2, base="1", first="1", second="2")
    assert steps_of(archive) == [("first", "second", "attribute:a", "1", "2")]


def test_the_earlier_part_of_a_split_keeps_the_id_and_both_keep_the_rest():
    whole = Earlier(7, placed(1, 9, "1", "2", (X, Y)), TRIAGED)
    first, second = inherit([placed(1, 4, "1", "2", [Y]), placed(4, 9, "1", "2")], [whole])
    assert [(h.id, h.split_from) for h in (first, second)] == [(7, None), (None, 7)]
    assert first.standing == second.standing == replace(TRIAGED, confirmation=Confirmation.DUE)


@pytest.mark.parametrize(
    ("whole", "part", "is_covered"),
    [
        (placed(1, 9, "1", "2"), placed(1, 4, "1", "3"), False),
        (placed(1, 9, "1", "2"), placed(1, 4, "3", "2"), True),
        (placed(1, 9, "1", "2"), placed(1, 4, "2", "1"), False),
        (placed(1, 9, "1", "2"), placed(9, 12, "1", "2"), False),
        (placed(1, 9, "1", "2", severity=Severity.INFO), placed(1, 4, "1", "2"), False),
        *(
            (
                placed(1, 9, "16", "64", key="resource:vgprs"),
                placed(1, 4, *move, key="resource:vgprs"),
                covered,
            )
            for move, covered in [
                (("17", "60"), True),
                (("16", "66"), True),
                (("16", "128"), False),
                (("64", "20"), False),
            ]
        ),
    ],
)
def test_triage_and_mail_pass_only_to_the_same_change(whole, part, is_covered):
    (heir,) = inherit([part], [Earlier(7, whole, TRIAGED)])
    expected = (State.EXPECTED, TOLD) if is_covered else (State.NEW, None)
    assert (heir.standing.state, heir.standing.announcement) == expected


def test_a_cell_that_was_spared_is_news_and_one_that_was_not_there_is_not():
    whole, wider = placed(1, 9, "1", "2"), placed(1, 4, "1", "2", (X, Y))
    (spread,) = inherit([wider], [Earlier(7, whole, TRIAGED)])
    assert (spread.id, spread.standing.state, spread.standing.announcement.waiting) == (
        7,
        "new",
        {1},
    )
    (joined,) = inherit([wider], [Earlier(7, replace(whole, compared=frozenset([X])), TRIAGED)])
    assert (joined.id, joined.standing.state, joined.standing.announcement) == (7, "expected", TOLD)


def test_what_turns_up_in_old_history_stays_quiet_as_it_narrows():
    found = placed(1, 9, "1", "2", reported=True)
    (born,) = inherit([found], [])
    (narrowed,) = inherit([placed(3, 4, "1", "2")], [Earlier(7, found, born.standing)])
    assert narrowed.standing.announcement == Announcement()


def test_events_that_become_one_keep_the_id_that_was_triaged():
    parts = [
        Earlier(1, placed(1, 2, "1", "2"), Standing()),
        Earlier(2, placed(1, 2, "1", "2", [Y]), TRIAGED),
    ]
    (heir,) = inherit([placed(1, 2, "1", "2", (X, Y))], parts)
    assert (heir.id, heir.standing.state, heir.standing.note) == (2, "expected", "Planned")


def test_a_culprit_is_news_once_and_only_when_it_is_confirmed():
    event = placed(1, 2, "1", "2").event
    recorded = RecordedEvent(event, Revision("a", 1), Revision("b", 2, "a"), state=State.NEW)
    assert not news.has_news(replace(recorded, confirmation=Confirmation.DUE), None)
    assert not news.has_news(replace(recorded, confirmation=Confirmation.IMPOSSIBLE), TOLD)
    assert news.has_news(recorded, TOLD) and news.news_of(recorded, TOLD, None).is_follow_up
    assert not news.has_news(recorded, news.after_digest(recorded, TOLD, {}))
    assert not news.has_news(recorded, Announcement()), "nobody heard of it in the first place"


def test_a_fact_that_goes_to_and_fro_is_taken_back_once_each_time():
    moves = [("1", "2"), ("2", "1"), ("1", "2"), ("2", "1")]
    events = [(step, placed(1, 2, *move).event.changes) for step, move in enumerate(moves)]
    assert reverts.undone_by_each("attribute:a", events, 0) == {0: [], 1: [0], 2: [1], 3: [2]}


def test_links_follow_when_an_event_in_between_goes():
    recorded = {1: reverts.Links(None, 2), 3: reverts.Links(2, None), 4: reverts.Links(None, None)}
    assert reverts.relinked(recorded, {3: [], 4: [1]}) == {
        1: (None, 4),
        3: (None, None),
        4: (1, None),
    }


def test_the_tip_after_a_force_push_answers_for_the_rewritten_stretch():
    nodes = [node(1), node(4, previous_id=1), node(6, previous_id=4)]
    moved, rewrite = line.move_branch(nodes, {"r6": None}, None)
    assert rewrite == Rewrite(old_tip_id=6, floor=4)
    neighbours = [*moved, line.succeeding(node(9), rewrite)]
    previous = [
        line.previous_id_of(n, neighbours) for n in (node(3), node(7), neighbours[-1], node(10))
    ]
    assert previous == [1, None, 6, 9]
    assert line.move_branch(moved, {"r6": 6}, rewrite) == (nodes, None), "the push is undone"


def test_a_revision_makes_stale_the_next_and_those_that_looked_past_it():
    others = [node(1), node(5, built=False), node(6), node(7), node(8, looked_back_to=0)]
    assert staleness.affected_by(node(4), others) == {4, 6, 8}


OK, OTHER, FAILED = Result(Outcome.OK), Result(Outcome.OK, {"f": {}}), Result(Outcome.CRASH)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([OK, OK, OK], (0, [])),
        ([FAILED, FAILED, FAILED], (0, [])),
        ([FAILED, OK, OK], (1, [])),
        ([FAILED, FAILED, OK], (2, [0])),
        ([OTHER, OK, OK], (1, [0])),
    ],
)
def test_the_usual_result_stands_and_one_failure_is_no_disagreement(results, expected):
    assert flips.tally(results) == expected


def test_events_share_a_witness_until_a_cell_has_varied():
    events = [placed(1, 2, "1", "2", cells).event for cells in ([X, Y], [Y])]
    few, many = confirmation.RUNS, confirmation.RUNS_IF_IT_HAS_VARIED
    assert confirmation.witnesses(events, [X, Y], [], is_unsteady=False) == [{Y: few}, {Y: few}]
    assert confirmation.witnesses(events, [X, Y], [X], is_unsteady=True) == [
        {X: many, Y: few},
        {Y: few},
    ]
