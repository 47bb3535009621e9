import pytest

CHILD = "wavectl run -- wavectl delegate --agent=guarded --prompt=x"


def test_a_descendant_gets_no_more_than_its_ancestor_by_default(desk):
    assert desk.run(CHILD, agent="sh", access="read").delegation.answer == "--look"
    assert desk.run(CHILD, agent="sh", access="full").delegation.answer == "--touch"


@pytest.mark.parametrize("more", ["--access=edit", "-- --touch"])
def test_asking_for_more_is_refused(desk, more):
    job = desk.run(f"{CHILD} {more}", agent="sh", access="read")
    assert f"job {job.id}, which has read access" in job.reason


def test_retry_is_no_way_around_it(desk):
    mighty = desk.run(agent="echo", access="full")
    assert "cannot have full access" in desk.run(f"wavectl retry {mighty.id}", agent="sh").reason


def test_only_commands_that_the_ancestor_may_run_can_be_allowed(desk):
    child = "wavectl delegate --prompt=x --allow"
    desk.play({"run": f"{child} 'git log' && {child} gitk 2> refusal"}, {})
    desk.run(allow=["git"])
    assert len(desk.calls) == 2
    assert "was not given --allow gitk" in (desk.work / "refusal").read_text()


def test_a_reading_agent_cannot_have_waved_run_what_it_may_not(desk):
    attempts = [
        "run -- touch a",
        "run -c 'ls; touch b'",
        "run -c 'ls $(touch c)'",
        "delegate --agent=guarded --prompt=x --verify='touch d'",
        "run -- ls -a",
    ]
    desk.play({"run": "; ".join(f"wavectl {each}; echo $? >> ../codes" for each in attempts)})
    desk.run(access="read", allow=["ls"])
    assert (desk.home / "codes").read_text().split() == ["125", "125", "125", "1", "0"]
    assert not list(desk.work.iterdir())
