import asyncio

import msgspec
import pytest

from waved.terminals import tracker as tracker_module
from waved.terminals.pane_state import PaneState
from waved.terminals.tracker import MAX_COMMAND_OUTPUT, PaneTracker


def stream(text):
    """`<A>` stands for OSC 133 `A`, and `<7;…>` for another OSC."""
    for letter in "ACD":
        text = text.replace(f"<{letter}", f"<133;{letter}")
    return text.replace("<", "\x1b]").replace(">", "\x07").replace("\n", "\r\n").encode()


def finished(events):
    return [fields.get("exit_code") for kind, fields in events if kind == "command_finished"]


@pytest.mark.parametrize("size", [1, 10**6], ids=["byte by byte", "whole"])
@pytest.mark.parametrize(
    ("text", "codes"),
    [
        pytest.param("<A>$ \n<A>$ false\n<C><D;1><A>$ ", [1], id="waved's snippet"),
        pytest.param("motd\n<D><A>% \n<D><A>% true\n<C><D><A>% ", [None], id="a mark per prompt"),
        pytest.param("<C><D><A>$ \n<C><D><A>$ true\n<C><C><D><A>$ ", [None], id="DEBUG trap"),
        pytest.param("<C><D><A><C>$ \n<C><D><A><C>$ (true)\n<C><D><A>", [None], id="and a hook"),
        pytest.param("<A>$ x\n<C><C><D;2><A><C><D><A>$ ", [2], id="two snippets"),
        pytest.param("<D;0>$ x\n<D;1>$ \n<D;1>$ x\n<D;1>$ ", [1, 1], id="ends only"),
        pytest.param("$ printf\n<D;7>$ ", [7], id="by hand, in a plain shell"),
        pytest.param("$ loop\n<D;1><D;1><D;2>$ ", [1, 1, 2], id="several by hand"),
        pytest.param("<A>$ <C;waved=1><D;5><A>$ ", [5], id="echo turned off"),
        pytest.param("<A>$ x\n<C><D;0><A>$ \n<D;0><A>$ ", [0], id="a code for an empty line"),
        pytest.param('<16162;A>$ x\n<16162;C><16162;D;{"exitcode":3}><D;3>', [3], id="Wave"),
    ],
)
def test_each_command_finishes_once(text, codes, size):
    data, state, events = stream(text), PaneState(phase="new"), []
    for start in range(0, len(data), size):
        tracker = PaneTracker(msgspec.json.decode(msgspec.json.encode(state), type=PaneState))
        events += tracker.feed(data[start : start + size])
        state = tracker.state
    assert finished(events) == codes


def test_a_second_snippet_adds_the_code_that_the_first_lacks():
    assert finished(PaneTracker().feed(stream("<A>$ x\n<C><D><A><D;4><A>"))) == [4]


def test_the_end_of_a_command_whose_start_was_not_seen_counts():
    tracker = PaneTracker()
    assert finished(tracker.feed(stream("<D;1><A>$ "))) == [1]
    tracker.lost()
    assert finished(tracker.feed(stream("<D;2><A>$ "))) == [2]


def test_folders_and_titles_are_events_only_when_they_change():
    tracker = PaneTracker()
    tracker.seed("/a", "sh")
    assert tracker.feed(stream("<7;file://h/a><2;sh><C><7;file://h/b><D><7;file:///b><0;vi>")) == [
        ("cwd_changed", {"cwd": "/b"}),
        ("command_finished", {"cwd": "/a"}),
        ("title_changed", {"title": "vi"}),
    ]


def test_a_folder_is_decoded_only_if_it_was_encoded(tmp_path):
    (tmp_path / "as%20is").mkdir()
    sent = ["/a b%20\xe9", "/a%20b%C3%A9", "/100%", f"{tmp_path}/as%20is"]
    events = PaneTracker().feed(stream("".join(f"<7;file://host{path}>" for path in sent)))
    assert [fields["cwd"] for _, fields in events] == [sent[0], "/a b\xe9", *sent[2:]]


def test_a_runners_events_carry_its_job():
    job = "<C;waved_job=7><2;make>out<D;2;waved_job=7><2;idle><C;waved_job=8><D;0;waved_job=8>"
    assert PaneTracker(PaneState(phase="new")).feed(stream(job)) == [
        ("title_changed", {"title": "make", "job": 7}),
        ("command_finished", {"exit_code": 2, "job": 7}),
        ("title_changed", {"title": "idle"}),
        ("command_finished", {"exit_code": 0, "job": 8}),
    ]


def test_the_last_command_outlasts_an_empty_line():
    tracker = PaneTracker()
    assert tracker.last_command() is None
    tracker.feed(stream("<A>$ ls\n<C><C>a\n"))
    assert tracker.last_command() == ("a\n", None, True, True)
    tracker.feed(stream("b\n<C><D><A>$ \n<C><D><A>$ "))
    assert tracker.last_command() == ("a\nb\n", None, False, True)


def test_a_flood_is_kept_in_part_and_says_so():
    tracker = PaneTracker()
    tracker.feed(stream("<C>" + "x" * MAX_COMMAND_OUTPUT + "end<D;0>"))
    command = tracker.last_command()
    assert (len(command.text), command.text[-3:], command.complete) == (2**20, "end", False)


async def still_waits(task):
    for _ in range(5):
        await asyncio.sleep(0)
    return not task.done()


async def test_waiting_lasts_through_the_first_prompt_and_lines_typed_ahead():
    tracker = PaneTracker(PaneState(phase="new"))
    tracker.sent(b"one\rtwo\r")
    waiting = asyncio.create_task(tracker.idle())
    for step in ("<D><A>$ ", "one\n<C><D;1><A>$ ", "two\n<C>"):
        tracker.feed(stream(step))
        assert await still_waits(waiting)
    tracker.feed(stream("<D;2><A>$ "))
    assert not await still_waits(waiting)


async def test_lines_that_a_command_has_read_are_not_waited_for(monkeypatch):
    monkeypatch.setattr(tracker_module, "TYPEAHEAD_GRACE", 0)
    tracker = PaneTracker()
    tracker.sent(b"read\ranswer\r")
    tracker.feed(stream("read\n<C>answer\n<D;0><A>$ "))
    await tracker.idle()
    assert not tracker.busy


async def test_an_empty_line_or_a_closed_pane_ends_the_wait():
    tracker = PaneTracker(PaneState(phase="prompt"))
    tracker.sent(b"\r")
    tracker.feed(stream("\n<A>$ "))
    assert not tracker.busy

    tracker.sent(b"exit\r")
    waiting = asyncio.create_task(tracker.idle())
    tracker.close()
    assert not await still_waits(waiting)


async def test_a_line_sent_during_a_persons_command_is_waited_for(monkeypatch):
    monkeypatch.setattr(tracker_module, "TYPEAHEAD_GRACE", 999)
    tracker = PaneTracker()
    tracker.feed(stream("<A>$ theirs\n<C>"))
    tracker.sent(b"mine\r")
    waiting = asyncio.create_task(tracker.idle())
    tracker.feed(stream("<D;0><A>$ "))
    assert await still_waits(waiting)
    tracker.feed(stream("mine\n<C><D;1><A>$ "))
    assert not await still_waits(waiting)
    assert tracker.outcome == 1


async def test_lines_typed_ahead_get_their_time_once_a_slow_prompt_is_drawn(monkeypatch):
    monkeypatch.setattr(tracker_module, "TYPEAHEAD_GRACE", 0)
    monkeypatch.setattr(tracker_module, "PROMPT_GRACE", 999)
    tracker = PaneTracker()
    tracker.sent(b"one\rtwo\r")
    tracker.feed(stream("one\n<C><D;0><A>"))
    waiting = asyncio.create_task(tracker.idle())
    assert await still_waits(waiting)
    tracker.feed(stream("$ "))
    assert not await still_waits(waiting)


def test_lines_that_a_command_has_read_leave_no_pane_busy_though_nobody_waits(monkeypatch):
    monkeypatch.setattr(tracker_module, "TYPEAHEAD_GRACE", 0)
    tracker = PaneTracker()
    tracker.sent(b"read\ranswer\r")
    tracker.feed(stream("read\n<C>answer\n<D;0><A>$ "))
    assert not tracker.busy


def test_a_line_that_runs_no_command_does_not_get_the_code_of_the_one_before():
    tracker = PaneTracker()
    tracker.sent(b"true\r\r")
    tracker.feed(stream("true\n<C><D;0><A>$ \n<A>$ "))
    assert tracker.outcome == 0
    tracker.sent(b"echo )\r")
    tracker.feed(stream("echo )\nsyntax error\n<A>$ "))
    assert (tracker.busy, tracker.outcome) == (False, None)
