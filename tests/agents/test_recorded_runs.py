"""What the real agents printed against the mock model is read truthfully."""

import pytest

from tests.agents.record import AGENTS, ANSWER, RECORDED, SCENARIOS, replay
from waved.agents.catalog import agent_for, built_in
from waved.agents.task import Options, Usage
from waved_protocol.messages.delegation_record import Tokens

RUNS = [(agent, name) for name, scenario in SCENARIOS.items() for agent in scenario.agents]
ONE_REPLY = Tokens(input=100, output=20)


def agents_of(name):
    return pytest.mark.parametrize("agent", SCENARIOS[name].agents)


@agents_of("answer")
def test_an_answer_comes_with_its_conversation_and_usage(agent):
    run = replay(agent, "answer")
    assert (run.answer, run.error, run.limit, run.refusals) == (ANSWER, None, None, [])
    assert run.conversation
    assert run.usage.tokens == ONE_REPLY
    assert bool(run.usage.cost) == agent_for(built_in(agent)).reports_cost
    assert run.take_progress() == ""


@agents_of("resumed")
def test_a_resumed_run_counts_only_its_own_usage(agent):
    first = replay(agent, "answer")
    second = replay(agent, "resumed", counted=first.usage)
    assert (second.conversation, second.usage) == (first.conversation, first.usage)


@agents_of("edit")
def test_tool_calls_are_shown_as_text(agent):
    run = replay(agent, "edit")
    assert (run.answer, run.tool_calls, run.refusals) == ("Written.", 1, [])
    [line] = run.take_progress().splitlines()
    assert line.startswith("> ") and line.endswith("notes.txt")


@agents_of("edit-refused")
def test_a_refused_edit_is_noticed_though_the_agent_exits_0(agent):
    run = replay(agent, "edit-refused")
    assert (run.error, run.tool_calls, run.refusals) == (None, 1, [run.edit_refusal])
    assert run.edit_refusal.mend == "--access edit"
    assert "--access edit" in run.take_progress()


@agents_of("command-refused")
def test_a_refused_command_names_the_option_that_allows_it(agent):
    run = replay(agent, "command-refused")
    [refusal] = run.refusals
    assert refusal.mend in ("--allow python3", "--allow COMMAND")
    assert run.edit_refusal is None


@agents_of("empty")
def test_an_empty_answer_stays_empty(agent):
    assert replay(agent, "empty").answer == ""


@agents_of("bad-request")
def test_an_api_error_is_never_the_answer(agent):
    run = replay(agent, "bad-request")
    assert (run.answer, run.limit) == ("", None)
    assert "retired" in run.error


@agents_of("bad-key")
def test_a_bad_key_is_named(agent):
    run = replay(agent, "bad-key")
    assert "key or login was refused (HTTP 401)" in run.error
    assert run.limit is None
    assert run.hopeless == (agent == "claude")


@agents_of("rate-limit")
def test_a_rate_limit_is_told_from_a_failure(agent):
    run = replay(agent, "rate-limit")
    assert run.limit and run.conversation and run.tool_calls == 1


def test_claude_gives_up_at_once_on_a_long_limit():
    assert "slow down" in replay("claude", "long-limit").limit.message


@pytest.mark.parametrize(("name", "capped"), [("budget", True), ("turns", False)])
def test_a_run_cut_off_by_a_limit_fails(name, capped):
    run = replay("claude", name)
    assert "maximum" in run.error
    assert (run.capped, run.limit, run.answer) == (capped, None, "")
    assert run.usage.cost > 0


@pytest.mark.parametrize(("agent", "name"), RUNS)
def test_it_does_not_matter_how_the_output_is_cut(agent, name):
    whole, pieces = replay(agent, name), replay(agent, name, piece=7)
    for field in ("answer", "error", "limit", "usage", "refusals", "conversation"):
        assert getattr(whole, field) == getattr(pieces, field)
    assert whole.take_progress() == pieces.take_progress()


@pytest.mark.parametrize("agent", AGENTS)
def test_output_that_stops_early_is_no_success(agent):
    lines = (RECORDED / f"{agent}-answer.txt").read_bytes().splitlines(keepends=True)
    events = [line[4:] for line in lines if line.startswith(b"out ")]
    run = agent_for(built_in(agent)).transcript(Options(), Usage())
    run.feed(b"".join(events[:-1]))
    run.close(0)
    assert (run.answer, run.error) == ("", "its output stopped before the end of the run")
    assert "No races." in run.take_progress()


@pytest.mark.parametrize("agent", AGENTS)
def test_lines_of_any_other_shape_are_shown_harmlessly(agent):
    run = agent_for(built_in(agent)).transcript(Options(), Usage())
    run.feed(b'banner \x1b]0;x\x07\xff\n[1]\nnull\n{"type":"new"}\n{"type":"error"}\n{}\n')
    assert run.take_progress().startswith("banner \\x1b]0;x\\x07")


@pytest.mark.parametrize(("exit_code", "cause"), [(0, "no JSON events"), (1, "exit code 1")])
def test_plain_text_in_place_of_events_fails_with_its_words(exit_code, cause):
    run = agent_for(built_in("claude")).transcript(Options(), Usage())
    run.feed(b"Please log in\n")
    run.close(exit_code)
    assert cause in run.error and run.error.endswith("Please log in")


def test_claude_gives_up_on_a_key_even_if_its_retries_are_not_numbered():
    run = agent_for(built_in("claude")).transcript(Options(), Usage())
    run.feed(b'{"type":"system","subtype":"api_retry","error_status":401}\n' * 2)
    assert run.hopeless
