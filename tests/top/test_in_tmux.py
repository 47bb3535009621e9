import shlex
import subprocess
import sys

import pytest

from tests.support.tmux import PrivateTmux
from tests.support.waiting import until
from tests.terminals.contract.shells import shell_environment


@pytest.mark.slow
def test_at_80_by_24_it_shows_panes_and_jumps_to_a_jobs(waved):
    tmux = PrivateTmux(waved.root, waved.env | shell_environment(waved.home, "bash"))

    def sees(*texts):
        def found():
            lines = tmux("capture-pane", "-p", "-t", "%0").splitlines()
            return any(all(text in line for text in texts) for line in lines)

        until(found, f"{texts} on the screen")

    try:
        top = f"{shlex.quote(str(waved.bin / 'wavectl'))} top 2>/dev/null"
        command = f"{top}; echo left with $?; sleep 600"
        tmux("new-session", "-d", "-s", "dev", "-x", "80", "-y", "24", command)
        sees("c cancel", "q quit")
        tmux("new-window", "-d", "-t", "dev")
        tmux("send-keys", "-t", "%0", "3")
        sees("dev:1")
        until(lambda: "ready>" in tmux("capture-pane", "-p", "-t", "%1"))
        tmux("send-keys", "-t", "%1", "cd /usr; (exit 7)", "Enter")
        sees("dev:1", " 7 /usr")
        pane = waved.running(waved.submit("sleep 600", env=waved.env | tmux.inside())).pane
        sees("running", "sleep 600")
        tmux("send-keys", "-t", "%0", "/cr/q", "Enter", "1", "Down", "p")
        sees("Terminals /cr/q")
        until(lambda: pane.endswith(tmux.show("dev", "#{pane_id}").replace("%", ":")))
        tmux("send-keys", "-t", "%0", "q")
        sees("left with 0")
    finally:
        tmux.close()


def test_without_textual_or_a_terminal_it_says_what_to_do(sandbox):
    assert "needs a terminal" in sandbox.wavectl("top", check=1).stderr
    hidden = "import sys; sys.modules['textual'] = None; from waved.cli.main import main; main()"
    process = sandbox.spawn([sys.executable, "-c", hidden, "top"], stderr=subprocess.PIPE)
    assert b"-m pip install textual" in process.communicate()[1]
