"""What earlier versions stored opens, whole."""

import json
import shutil

import pytest

from tests.store.make_stored import STORED
from tests.support.matching import holds
from waved.store.database import MIGRATIONS
from waved_protocol.messages.jobs import ListJobs, SetQueue

KEEP_EVERYTHING = '[jobs]\nkeep_for = "10000d"\n[events]\nmax_age = "10000d"'


def test_the_current_schema_has_a_stored_folder():
    assert (STORED / f"schema-{len(MIGRATIONS)}" / "waved.db").exists()


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_folder_answers_as_it_did_and_its_queued_job_runs(sandbox, folder):
    shutil.copytree(folder, sandbox.state)
    with sandbox.start(KEEP_EVERYTHING).connect() as raw:
        for question, answer in json.loads((folder / "answers.json").read_text()):
            assert holds(raw.ask(**question)["result"], answer), question
    (queued,) = sandbox.client.call(ListJobs(states=["queued"])).jobs
    sandbox.client.call(SetQueue(queue="later", paused=False))
    assert sandbox.client.output(sandbox.wait(queued.id).id) == b"in kept\n"
    assert sandbox.submit("true", key="first") == 1
    assert sandbox.submit("true") == queued.id + 1
