import pytest

from tests.delegation.conftest import Desk
from tests.support.sandbox import Sandbox
from tests.support.tmux import PrivateTmux
from tests.support.waiting import until

AGENTS = """
[agents.chat]
argv = ["sh", "-c", 'printf "thinking\\r\\033[Kyou said: %s\\n" "$0"; exec cat', "{prompt}"]
interactive = true
quiet_for = "2s"

[agents.asker]
argv = ["sh", "-c", '''
trap 'echo interrupted; exit 0' INT
echo "$0"; read reply; echo "got $reply"; read reply''', "{prompt}"]
interactive = true
"""


@pytest.fixture(scope="module")
def with_tmux():
    with Sandbox() as box:
        tmux = PrivateTmux(box.runtime, box.env)
        tmux.new_session("dev", "sh")
        yield box.start(tmux.config() + AGENTS), tmux
        tmux.close()


def test_a_still_screen_is_the_answer_and_is_marked_as_a_heuristic(with_tmux):
    desk = Desk(with_tmux[0])
    done = desk.wavectl("delegate", "--agent=chat", "--on=tmux", "--prompt=don't $(x)", check=0)
    assert done.stdout.strip() == "you said: don't $(x)" and "heuristic" in done.stderr
    record = desk.show(int(done.stderr.split()[2])).delegation
    assert record.heuristic and record.answer == done.stdout.strip()


def test_a_person_can_type_and_ctrl_c_is_the_agents(with_tmux):
    box, tmux = with_tmux
    job = Desk(box).queue("name?", agent="asker", on="tmux")
    pane = "%" + box.running(job).pane.rpartition(":")[2]
    for shown, keys in (("name?", ("waved", "Enter")), ("got waved", ("C-c",))):
        until(lambda shown=shown: shown in tmux("capture-pane", "-p", "-t", pane).splitlines())
        tmux("send-keys", "-t", pane, *keys)
    done = box.wait(job)
    assert (done.state, done.delegation.heuristic) == ("succeeded", False)
    assert "interrupted" in done.delegation.answer
