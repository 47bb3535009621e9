"""What every terminal promises, seen from a client. One module, so that tests share a terminal."""

import json
import shlex

import pytest

from tests.support.waiting import alive, pid_in, until
from tests.terminals.contract.rig import only_with
from tests.terminals.contract.shells import PROMPT
from waved_protocol.messages import panes as requests

AWKWARD = """it's $(x) "y" !z; #{a} %H \\n é ~"""


def start_program(desk, script):
    """Start a script at the first pane's prompt, and return once it runs."""
    path, pid_file = desk.box.work / "program", desk.box.work / "pid"
    pid_file.unlink(missing_ok=True)
    path.write_text(f"echo $$ > {pid_file}\n{script}\n")
    desk.send(f"sh {path}", enter=True)
    return pid_in(pid_file)


class TestAddresses:
    def test_a_listed_address_names_its_pane(self, desk):
        pane = desk.first
        assert pane.address == f"{desk.rig.kind}:{desk.rig.session}:{pane.pane_id}"
        assert desk.read(pane.address).address == pane.address
        assert pane.address in desk.wavectl("pane", "list", check=0).stdout.split()

    @only_with("this")
    def test_this_is_the_callers_pane(self, desk):
        assert desk.read("this").address == desk.pane

    @pytest.mark.parametrize("request_type", [requests.ReadPane, requests.ClosePane])
    def test_a_wrong_address_is_not_found(self, desk, request_type):
        kind, session, pane = desk.rig.kind, desk.rig.session, desk.first.pane_id
        missing = 9999 if isinstance(pane, int) else "00000000-0000-4000-8000-000000000000"
        for address in (f"{kind}:{session}:{missing}", f"{kind}:typo:{pane}", f"no:{session}:1"):
            assert desk.refusal(request_type, pane=address).code == "not_found"
        assert "typo" not in {pane.session for pane in desk.panes()}


class TestEvents:
    @only_with("send", "events", "exit_codes")
    def test_a_command_finishes_once_with_its_exit_code(self, desk):
        assert desk.run("sh -c 'exit 7'").exit_code == 7
        desk.run("")
        assert desk.run("true").exit_code == 0
        here = {"session": desk.rig.session, "pane_id": desk.first.pane_id}
        desk.event("command_finished", exit_code=0, **here)
        assert [event["exit_code"] for event in desk.events("command_finished", **here)] == [7, 0]

    @only_with("send", "events")
    def test_the_folder_is_reported_when_it_changes(self, desk):
        folder = desk.box.work / "a b%20c"
        folder.mkdir()
        desk.run(f"cd {shlex.quote(str(folder))}")
        desk.run("false")
        assert desk.event("command_finished", exit_code=1)["cwd"] == str(folder)
        assert [event["cwd"] for event in desk.events("cwd_changed")] == [str(folder)]
        assert desk.read().cwd == str(folder)

    @only_with("send", "events")
    def test_a_title_is_reported(self, desk):
        desk.run(r"printf '\033]2;caf\303\251 #{x}\007'")
        assert desk.event("title_changed", title="café #{x}")["pane_id"] == desk.first.pane_id

    @only_with("send", "events")
    def test_output_is_streamed_to_those_who_ask(self, desk):
        with desk.box.connect() as line:
            line.ask(op="subscribe", types=["pane_output"], pane_id=desk.first.pane_id)
            desk.run("echo hello")
            event = line.receive()
        assert event["type"] == "pane_output"
        assert "seq" not in event


class TestDriving:
    def test_text_arrives_as_it_is(self, desk):
        if desk.refuses("send", requests.SendPane, pane=desk.pane, text="x"):
            return
        typed = desk.box.work / "typed"
        start_program(desk, f"head -n1 > {typed}")
        desk.wavectl("pane", "send", desk.pane, "--enter", "--", f"-{AWKWARD} Enter", check=0)
        desk.idle()
        assert typed.read_text() == f"-{AWKWARD} Enter\n"

    @only_with("send", "last_command")
    def test_keys_are_pressed(self, desk):
        desk.prompted()
        desk.send("echo 1x3", keys=["left", "BSpace"])
        desk.run("2")
        assert desk.read(last_command=True).text.strip() == "123"
        desk.prompted()
        desk.send(keys=["Up", "C-e", "BSpace", "Enter"])
        desk.idle()
        assert desk.read(last_command=True).text.strip() == "12"

    @only_with("send")
    def test_the_screen_and_what_is_above_it_are_read(self, desk):
        desk.run("seq 1001 1070")
        desk.shows(f"1070\n{PROMPT.strip()}")
        screen = desk.read()
        assert "1001\n1002" not in screen.text
        assert "\n".join(map(str, range(1001, 1071))) in desk.read(scrollback=100).text
        assert not screen.busy
        if "cursor" not in desk.rig.lacks:
            assert screen.cursor.x == len(PROMPT)

    @only_with("send", "last_command")
    def test_the_last_command_is_its_output_alone(self, desk):
        desk.run(r"printf 'one\n\033[1mtwo\033[0m'; false")
        printed = desk.wavectl("pane", "read", desk.pane, "--last-command", check=0).stdout
        assert printed == "one\ntwo\n"

    @only_with("wait")
    def test_an_untouched_pane_is_idle(self, desk):
        desk.wavectl("pane", "wait", desk.pane, check=0)

    @only_with("send", "wait")
    def test_a_command_that_finished_before_the_wait_counts(self, desk):
        desk.send("sh -c 'exit 3'", enter=True)
        desk.event("command_finished", exit_code=3)
        waited = desk.wavectl("pane", "wait", desk.pane, "--json", check=0).stdout
        assert json.loads(waited) == {"idle": True, "exit_code": 3}

    @only_with("send", "wait")
    def test_a_wait_times_out_while_a_command_runs(self, desk):
        start_program(desk, "exec sleep 600")
        desk.wavectl("pane", "wait", desk.pane, "--timeout", "0", check=2)
        assert desk.read().busy
        desk.send(keys=["C-c"])
        desk.idle()

    @pytest.mark.parametrize(("name", "ability"), [("int", "signal"), ("SIGTERM", "signal_any")])
    def test_a_signal_reaches_the_foreground_program(self, desk, name, ability):
        if desk.refuses(ability, requests.SendPane, pane=desk.pane, signal=name):
            return
        pid = start_program(desk, "exec sleep 600")
        desk.send(signal=name)
        desk.idle()
        until(lambda: not alive(pid), "the program to end")


class TestJobs:
    def test_a_job_runs_in_the_callers_terminal_and_is_marked_there(self, desk):
        job = desk.job("""printf %s "$WORD"; exit 5""", set_env={"WORD": AWKWARD})
        assert (job.terminal, job.exit_code) == (desk.rig.kind, 5)
        assert desk.box.client.output(job.id) == AWKWARD.encode()
        assert job.pane != desk.pane
        desk.shows(AWKWARD, job.pane)
        assert desk.find(job.pane).job == job.id
        assert desk.find(desk.pane).active in (True, None)
        if "events" not in desk.rig.lacks:
            assert desk.event("command_finished", job=job.id)["exit_code"] == 5

    def test_a_warm_pane_takes_the_next_job(self, desk):
        assert desk.job("true").pane == desk.job("true").pane

    @only_with("close")
    def test_closing_its_pane_cancels_a_job(self, desk):
        started = desk.box.work / "started"
        number = desk.box.submit(f"echo $$ > {started}; exec sleep 600", env=desk.env)
        pid = pid_in(started)
        desk.call(requests.ClosePane, pane=desk.box.client.show(number).pane, force=True)
        assert desk.box.wait(number).state == "cancelled"
        assert not alive(pid)

    @only_with("target", "close")
    def test_a_job_is_placed_beside_a_target(self, desk):
        job = desk.job("true", target=desk.pane, position="down")
        assert job.state == "succeeded"
        assert desk.find(job.pane).tab == desk.first.tab
        desk.call(requests.ClosePane, pane=job.pane)
        desk.gone(job.pane)


class TestOpening:
    def test_a_shell_opens_in_a_folder_and_closes(self, desk):
        if desk.refuses("open", requests.OpenPane):
            return
        folder = desk.box.work / AWKWARD
        folder.mkdir()
        address = desk.wavectl("pane", "open", "--cwd", folder, check=0).stdout.strip()
        desk.prompted(address)
        until(lambda: desk.read(address).cwd == str(folder), "the folder")
        if "background" not in desk.rig.lacks:
            assert desk.find(desk.pane).active in (True, None)
        if not desk.refuses("close", requests.ClosePane, pane=address):
            desk.wavectl("pane", "close", address, check=0)
            desk.gone(address)

    @only_with("open", "send", "wait")
    def test_a_line_sent_before_the_first_prompt_is_waited_for(self, desk):
        address = desk.call(requests.OpenPane).address
        assert desk.run("sh -c 'sleep 0.3; exit 6'", address).exit_code == 6

    def test_a_program_gets_its_arguments_as_they_are(self, desk):
        argv = ["sh", "-c", 'printf "[%s]" "$@"; exec sleep 600', "sh", AWKWARD, "", "a;"]
        if not desk.refuses("open_argv", requests.OpenPane, argv=argv):
            desk.shows(f"[{AWKWARD}][][a;]", desk.call(requests.OpenPane, argv=argv).address)

    @pytest.mark.parametrize(
        ("ability", "placement"),
        [("target", {}), ("position", {"position": "up"}), ("size", {"size": 25})],
    )
    def test_a_pane_is_placed_beside_a_target(self, desk, ability, placement):
        placement = {"target": desk.pane, **placement}
        if desk.refuses(ability, requests.OpenPane, **placement):
            return
        before = desk.find(desk.pane)
        pane = desk.find(desk.call(requests.OpenPane, **placement).address)
        assert pane.tab == before.tab
        if ability == "size" and pane.cols:
            assert pane.cols == before.cols // 4
        if ability == "position" and pane.rows:
            assert (pane.cols, pane.rows < before.rows) == (before.cols, True)
        if "events" not in desk.rig.lacks:
            desk.event("layout_changed", session=desk.rig.session)

    def test_the_terminals_own_actions_run(self, desk):
        if desk.refuses("actions", requests.RunAction, action="split-h"):
            return
        before = len(desk.panes(tab=desk.first.tab))
        desk.wavectl("pane", "action", "split-h", check=0)
        until(lambda: len(desk.panes(tab=desk.first.tab)) == before + 1, "the split")
        assert not desk.find(desk.pane).active
        if not desk.refuses("focus", requests.FocusPane, pane=desk.pane):
            desk.wavectl("pane", "focus", desk.pane, check=0)
            assert desk.find(desk.pane).active in (True, None)


class TestTabs:
    def test_the_first_tab_is_listed(self, desk):
        if not desk.refuses("tabs", requests.ListTabs):
            assert desk.first.tab in [tab.id for tab in desk.tabs()]

    def test_a_tab_is_created_renamed_moved_and_deleted(self, desk):
        if desk.refuses("tab_create", requests.CreateTab):
            return
        home = next(tab for tab in desk.tabs() if tab.id == desk.first.tab)
        tab = desk.call(requests.CreateTab)
        assert tab.id in [each.id for each in desk.tabs() if each.id != home.id]
        if not desk.refuses("tab_rename", requests.RenameTab, tab=tab.id, name="x"):
            desk.wavectl("tab", "rename", tab.number, "--", "-a #{b} é", check=0)
            assert [pane.tab for pane in desk.panes(tab="-a #{b} é")] == [tab.id]
        if not desk.refuses("tab_move", requests.MoveTab, tab=tab.id, number=home.number):
            desk.wavectl("tab", "move", tab.id, home.number, check=0)
            assert [each.id for each in desk.tabs()][:2] == [tab.id, home.id]
            desk.call(requests.MoveTab, tab=tab.id, number=tab.number)
        if not desk.refuses("tab_delete", requests.DeleteTab, tab=tab.id):
            desk.wavectl("tab", "delete", tab.id, check=0)
            until(lambda: tab.id not in [each.id for each in desk.tabs()], "the tab to close")
        assert desk.find(desk.pane)

    def test_a_shared_name_is_an_error_that_lists_the_tabs(self, desk):
        if desk.refuses("tab_name", requests.CreateTab, name="twin"):
            return
        twins = [desk.call(requests.CreateTab, name="twin") for _ in range(2)]
        refusal = desk.refusal(requests.DeleteTab, tab="twin")
        assert refusal.code == "ambiguous"
        for tab in twins:
            assert tab.id in refusal.message
            desk.call(requests.DeleteTab, tab=tab.id)

    @only_with("tab_create", "target", "this")
    def test_this_never_crosses_into_another_tab(self, desk):
        other = desk.call(requests.CreateTab)
        assert desk.refusal(requests.OpenPane, tab=other.id, target="this").code == "bad_request"
        assert desk.find(desk.call(requests.OpenPane, tab=other.id).address).tab == other.id
        assert {pane.tab for pane in desk.panes(tab="this")} == {desk.first.tab}
        if "tab_delete" not in desk.rig.lacks:
            desk.call(requests.DeleteTab, tab=other.id)
