"""The snippets in real shells, alone and beside traa.sh's."""

import os
import pty
import select
import subprocess

import pytest

from tests.support.traash.mux import REAL
from tests.support.waiting import PATIENCE
from tests.terminals.contract.shells import PROMPT, SHELLS, shell_environment
from waved.terminals.pane_state import PaneState
from waved.terminals.tracker import PaneTracker

RC = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
OURS = {
    "bash": 'eval "$(wavectl shell-init bash)"',
    "zsh": 'eval "$(wavectl shell-init zsh)"',
    "fish": "wavectl shell-init fish | source",
}
# Without the real program: its function names, and an end with no code before every prompt.
IMITATION = {
    "bash": r"""__traash_osc() { printf '\e]133;%s\a' "$1"; }
        __traash_precmd() { __traash_osc D; __traash_osc A; }
        __traash_preexec() { __traash_osc C; }
        PROMPT_COMMAND="__traash_precmd${PROMPT_COMMAND:+;$PROMPT_COMMAND}"
        trap __traash_preexec DEBUG""",
    "zsh": r"""__traash_osc() { printf '\e]133;%s\a' "$1"; }
        __traash_precmd() { __traash_osc D; __traash_osc A; }
        __traash_preexec() { __traash_osc C; }
        precmd_functions+=(__traash_precmd); preexec_functions+=(__traash_preexec)""",
    "fish": r"""function __traash_osc; printf '\e]133;%s\a' $argv; end
        function __traash_preexec -e fish_preexec; __traash_osc C; end
        function __traash_postexec -e fish_postexec; __traash_osc D; end""",
}


def theirs(shell):
    if REAL:
        return subprocess.check_output([REAL, "shell-init", shell], text=True)
    return IMITATION[shell]


def converse(sandbox, shell, snippets, lines):
    """Type each line at a prompt. Returns the output, the events, and each last command."""
    env = shell_environment(sandbox.home, shell, integrated=False)
    with (sandbox.home / RC[shell]).open("a") as rc:
        rc.write("\n".join(snippets) + "\n")
    keyboard, terminal = pty.openpty()
    env |= {"XDG_CONFIG_HOME": str(sandbox.home / ".config"), "XDG_DATA_HOME": ""}
    env |= {"PATH": sandbox.env["PATH"], "TRAASH_SHELL_INTEGRATION": "1"}
    sandbox.spawn(
        [shell], env, stdin=terminal, stdout=terminal, stderr=terminal, preexec_fn=own_tty
    )
    tracker, output, events, commands = PaneTracker(PaneState(phase="new")), b"", [], []
    for line in [None, *lines]:
        new = b""
        if line is not None:
            os.write(keyboard, f"{line}\r".encode())
        while PROMPT.encode() not in (new if line is None else new.partition(b"\n")[2]):
            assert select.select([keyboard], [], [], PATIENCE)[0], output + new
            new += os.read(keyboard, 65536)
        output += new
        events += tracker.feed(new)
        commands.append(tracker.last_command())
    os.close(keyboard)
    os.close(terminal)
    return output, events, commands[1:]


def own_tty():
    os.close(os.open(os.ttyname(0), os.O_RDWR))


def fields_of(events, kind, name):
    return [fields.get(name) for event_type, fields in events if event_type == kind]


@pytest.mark.parametrize("order", ["twice", "before theirs", "after theirs"])
@pytest.mark.parametrize("shell", SHELLS)
def test_each_command_is_marked_once_with_its_code(sandbox, shell, order):
    other = OURS[shell] if order == "twice" else theirs(shell)
    snippets = [other, OURS[shell]][:: -1 if order == "before theirs" else 1]
    lines = ["sh -c 'printf \"a\\nb\"; exit 7'", "", "true", "false | false"]
    output, events, commands = converse(sandbox, shell, snippets, lines)

    assert fields_of(events, "command_finished", "exit_code") == [7, 0, 1]
    assert output.partition(PROMPT.encode())[2].count(b"\x1b]133;D") == 3
    assert [command.text for command in commands] == ["a\nb", "a\nb", "", ""]


@pytest.mark.parametrize("shell", SHELLS)
def test_traashs_snippet_alone_gives_one_event_for_each_command(sandbox, shell):
    _, events, _ = converse(sandbox, shell, [theirs(shell)], ["", "true", "", "echo hello", ""])
    assert fields_of(events, "command_finished", "exit_code") == [None, None]


@pytest.mark.parametrize("shell", SHELLS)
def test_any_folder_is_reported_exactly(sandbox, shell):
    names = ["1 caf\xe9", "2%20 \xe9", "3\x07\x1b]2;forged\x07"]
    for name in names:
        (sandbox.work / name).mkdir()
    lines = ["cd 1*", "true", "cd ../2*", "cd ../3*"]
    _, events, _ = converse(sandbox, shell, [OURS[shell]], lines)

    expected = [str(sandbox.work / name) for name in ["", *names]]
    assert fields_of(events, "cwd_changed", "cwd") == expected
    assert "forged" not in fields_of(events, "title_changed", "title")


@pytest.mark.parametrize(
    "later", ['PROMPT_COMMAND="history -a; $PROMPT_COMMAND"', "PROMPT_COMMAND+=(true); set -u"]
)
def test_other_prompt_hooks_of_bash_do_not_hide_the_code(sandbox, later):
    _, events, _ = converse(sandbox, "bash", [OURS["bash"], later], ["(exit 4)", "", "true"])
    assert fields_of(events, "command_finished", "exit_code") == [4, 0]


def test_scripts_are_left_alone(sandbox):
    script = f"set -eu; {OURS['bash']}; echo ok"
    assert sandbox.spawn(["bash", "-c", script], stdout=subprocess.PIPE).communicate()[0] == b"ok\n"
