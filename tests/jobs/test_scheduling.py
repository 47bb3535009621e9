from tests.support.waiting import until
from waved_protocol.messages.jobs import ListJobs, SetQueue

GATE = "until [ -e {0} ]; do sleep 0.02; done"


def running_in(box, queue):
    return len(box.client.call(ListJobs(queue=queue, states=["running"])).jobs)


def test_slots_bound_a_queue_and_change_live(shared):
    shared.wavectl("slots", "1", "--queue", "live", check=0)
    jobs = [shared.submit("sleep 99", queue="live") for _ in range(4)]
    shared.running(jobs[0])
    assert shared.wait(shared.submit("true", queue="another")).state == "succeeded"
    assert shared.client.show(jobs[1]).held == "queue live has no free slot"
    shared.wavectl("slots", "3", "--queue", "live", check=0)
    until(lambda: running_in(shared, "live") == 3)
    assert shared.client.show(jobs[3]).state == "queued"
    shared.wavectl("cancel", "--queue", "live", check=0)


def test_a_paused_queue_then_runs_by_priority(shared):
    shared.client.call(SetQueue(queue="p", slots=1))
    shared.wavectl("pause", "p", check=0)
    for name, priority in [("low", -1), ("a", 0), ("high", 5), ("b", 0)]:
        shared.submit(f"echo {name} >> order", queue="p", priority=priority)
    assert running_in(shared, "p") == 0
    shared.wavectl("resume", "p", check=0)
    shared.wavectl("wait", "--queue", "p", check=0)
    assert (shared.work / "order").read_text().split() == ["high", "a", "b", "low"]


def test_live_changes_outlast_a_restart_until_the_configuration_says_otherwise(waved):
    waved.client.call(SetQueue(paused=True, slots=2))
    waved.restart()
    assert [(queue.slots, queue.paused) for queue in waved.client.status().queues] == [(2, True)]
    waved.configure("[queues.default]\nslots = 7")
    waved.wavectl("reload", check=0)
    assert waved.client.status().queues[0].slots == 7


def test_an_empty_queue_is_forgotten_once_it_is_like_a_new_one(waved):
    def names():
        return [queue.name for queue in waved.client.status().queues]

    for name in "ab":
        waved.client.call(SetQueue(queue=name, paused=True))
    waved.client.call(SetQueue(queue="a", paused=False))
    assert names() == ["b", "default"]
    waved.client.call(SetQueue(paused=True))
    assert names() == ["default"]
    waved.client.call(SetQueue(queue="a", paused=False))
    waved.restart()
    assert waved.wait(waved.submit("true", queue="a")).state == "succeeded"
    assert names() == ["a", "default"]


def test_a_job_waits_for_all_that_it_comes_after(shared):
    first, second = shared.submit("true"), shared.submit(GATE.format("open"))
    last = shared.submit("test -e open", after=[first, second])
    shared.wait(first)
    assert shared.client.show(last).held == f"waiting for job {second}"
    (shared.work / "open").touch()
    assert shared.wait(last).state == "succeeded"


def test_a_failure_skips_a_chain_of_any_length(shared):
    first = job = shared.submit(GATE.format("fail") + "; false")
    for _ in range(1100):
        job = shared.submit("touch ran", after=[job])
    (shared.work / "fail").touch()
    assert shared.wait(job).state == "skipped"
    assert shared.client.show(first + 1).reason == f"job {first} did not succeed: failed"
    assert shared.wait(shared.submit("touch ran", after=[first])).state == "skipped"
    assert not (shared.work / "ran").exists()


def test_a_delay_is_kept(shared):
    job = shared.wait(shared.submit("true", delay=0.3))
    assert job.started_at - job.queued_at >= 300


def test_retries_back_off_and_keep_each_attempts_output(sandbox):
    sandbox.start('[jobs]\nretry_delay = "100ms"')
    script = "echo >> tries; wc -l < tries; [ $(wc -l < tries) = 3 ]"
    assert sandbox.wavectl("run", "--retries", "5", "-c", script, check=0).stdout == "1\n2\n3\n"
    assert sandbox.wavectl("logs", "1").stdout == "3\n"
    assert sandbox.wavectl("logs", "1", "--attempt", "1").stdout == "1\n"
    starts = [event["ts"] for event in sandbox.events("job_started")]
    assert starts[1] - starts[0] >= 100
    assert starts[2] - starts[1] >= 200
    assert len(sandbox.events("job_finished")) == 1
    spent = sandbox.wait(sandbox.submit("false", retries=1))
    assert (spent.state, spent.attempt) == ("failed", 2)


def test_a_repeated_key_returns_the_first_job(shared):
    with shared.connect() as raw:
        line = b'{"op":"submit","argv":["echo","once"],"key":"k"}\n'
        raw.socket.sendall(line * 2)
        job = raw.receive()["result"]["id"]
        assert raw.receive()["result"]["id"] == job
    assert shared.wavectl("run", "--key", "k", "--", "echo", "twice").stdout == "once\n"


def test_parents_that_wait_for_children_do_not_deadlock_one_slot(sandbox):
    sandbox.start("[queues.default]\nslots = 1\n[jobs]\nmax_depth = 2\nmax_descendants = 3")
    nested = "wavectl run -- env -i $(env | grep XDG_) $(which wavectl) run -- echo deep"
    parents = [sandbox.submit(nested) for _ in range(2)]
    assert [sandbox.client.output(sandbox.wait(job).id) for job in parents] == [b"deep\n"] * 2
    assert sum(job["parent"] is not None for job in sandbox.json("list", "--json")) == 4

    too_deep = sandbox.wavectl("run", "-c", "wavectl run -- wavectl run -- wavectl run -- true")
    assert "jobs may nest 2 deep" in too_deep.stderr
    too_many = sandbox.wavectl("run", "-c", "for n in 1 2 3 4; do wavectl submit -- true; done")
    assert "may have 3 jobs below it" in too_many.stderr


def test_a_child_may_come_after_a_job_that_waits_for_the_parents_slot(shared):
    shared.client.call(SetQueue(queue="one", slots=1))
    script = f"{GATE.format('other')}; wavectl run --queue one --after $(cat other) -- true"
    parent = shared.submit(script, queue="one")
    (shared.work / "next").write_text(str(shared.submit("true", queue="one")))
    (shared.work / "next").rename(shared.work / "other")
    assert shared.wait(parent).state == "succeeded"


def test_cancelling_a_job_cancels_what_it_submitted(shared):
    parent = shared.submit("wavectl submit -c 'wavectl submit -- sleep 99; sleep 99'; sleep 99")
    until(lambda: shared.client.status().jobs["running"] == 3)
    shared.client.cancel(parent)
    assert [shared.wait(parent + n).state for n in (1, 2)] == ["cancelled"] * 2
