from tests.support.waiting import until
from waved_protocol.messages.jobs import ListJobs


def stored(box):
    return [job.id for job in box.client.call(ListJobs()).jobs]


def test_the_oldest_output_goes_first_unless_it_is_needed(sandbox):
    sandbox.start('[jobs]\nkeep_size = "250KiB"')
    big = "head -c 102400 /dev/zero"
    needed = sandbox.wait(sandbox.submit(big)).id
    waiting = sandbox.submit("true", after=[needed], delay=99)
    later = [sandbox.wait(sandbox.submit(big)).id for _ in range(3)]
    until(lambda: stored(sandbox) == [needed, waiting, later[-1]])
    until(lambda: len(list((sandbox.state / "jobs").glob("*/*"))) == 2)
    assert len(sandbox.client.output(needed)) == 102400


def test_jobs_go_by_number_and_by_age(sandbox):
    sandbox.start("[jobs]\nkeep_count = 2")
    jobs = [sandbox.wait(sandbox.submit("true")).id for _ in range(5)]
    until(lambda: stored(sandbox) == jobs[-2:])
    sandbox.kill()
    sandbox.start('[jobs]\nkeep_for = "1ms"')
    until(lambda: stored(sandbox) == [])


def test_output_that_a_client_is_reading_is_kept(waved):
    client = waved.start_wavectl("run", "--", "head", "-c", "5000000", "/dev/zero")
    client.stdout.read(1)
    waved.wait(1)
    assert "a client is reading" in waved.wavectl("clean").stderr
    assert len(client.stdout.read()) == 4999999


def test_input_that_had_not_ended_counts_toward_the_size_limit(sandbox):
    sandbox.start('[jobs]\nkeep_size = "1MB"')
    with open("/dev/zero", "rb") as endless:
        sandbox.wavectl("run", "-c", "head -c 2000000 >/dev/null", stdin=endless, check=0)
    until(lambda: not any(sandbox.state.glob("jobs/*/*")), "the removal of the input")
