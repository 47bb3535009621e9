"""`wavectl view`, in Wave (a double), in tmux and outside any terminal."""

import pytest

from tests.support.programs import needs
from tests.support.waiting import until
from waved_protocol.messages.views import View

ODD_NAME = "-it's $(x) 7.md"


@pytest.fixture(scope="module")
def note(wave_user):
    path = wave_user.box.work / ODD_NAME
    path.write_text("the answer\n")
    return path


def test_wave_previews_a_file_and_a_page_and_hands_the_focus_back(wave_user, note):
    shown = wave_user.wavectl("view", "--", ODD_NAME, check=0).stdout.strip()
    assert wave_user.block(shown).meta.items() >= {"view": "preview", "file": str(note)}.items()
    url = "https://example.org/a?b=c/d&e=1"
    page = wave_user.block(wave_user.wavectl("view", url, check=0).stdout.strip())
    assert (page.meta["view"], page.meta["url"]) == ("web", url)
    assert wave_user.wave.focused is wave_user.wave.home
    wave_user.wavectl("pane", "close", shown, check=0)


def test_a_jobs_output_goes_to_the_ai_sidebar_unsent(wave_user):
    job, _ = wave_user.run("echo broken >&2", on="local")
    wave_user.wavectl("view", job.id, "--ai", "--message=-why?", check=0)
    attached = wave_user.wave.attachments[-1]
    assert (attached["data"], attached["message"]) == (b"broken\n", "-why?")
    assert "submit" not in attached


def test_the_sidebars_limit_is_passed_on(wave_user):
    (wave_user.box.work / "big.txt").write_text("x" * 300_000)
    assert "exceeds maximum size" in wave_user.wavectl("view", "big.txt", "--ai", check=1).stderr


def test_wsh_view_serves_where_createblock_is_missing(wave_user, note, monkeypatch):
    monkeypatch.setattr(wave_user.wave, "missing", {"createblock"})
    viewed = wave_user.call(View, file=str(note))
    assert (viewed.terminal, viewed.address) == ("wave", None)
    assert wave_user.wave.focused.meta == {"view": "preview", "file": str(note)}


@pytest.mark.parametrize("pager", ["less", "cat"])
def test_tmux_pages_it_beside_the_caller_without_taking_the_focus(wave_user, note, tmux, pager):
    needs(pager)
    env = tmux.inside | {"PAGER": pager}
    address = wave_user.box.wavectl("view", note, env=env, check=0).stdout.strip()
    pane = "%" + address.rpartition(":")[2]
    until(lambda: "the answer" in tmux("capture-pane", "-p", "-t", pane))
    assert tmux("list-panes", "-F", "#{pane_id} #{pane_active}") == f"%0 1\n{pane} 0\n"
    tmux("send-keys", "-t", pane, "q", "Enter")
    until(lambda: pane not in tmux("list-panes"))


def test_outside_a_terminal_it_is_shown_right_here(wave_user):
    box = wave_user.box
    job = box.wait(box.submit("printf 'out\\377'; echo err >&2"))
    assert box.wavectl("view", job.id, text=False, check=0).stdout == b"out\xff"
    assert box.wavectl("view", job.id, "--stderr", check=0).stdout == "err\n"
    browser = {"BROWSER": "echo opened %s"}
    opened = box.wavectl("view", "http://example.org/", env=browser, check=0)
    assert opened.stdout == "opened http://example.org/\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["missing.txt"], "missing.txt: No such file"),
        (["/dev/null"], "is not a file"),
        (["9999"], "9999"),
        (["ftp://example.org/"], "not an http or https URL"),
        (["http://example.org/", "--ai"], "not a URL"),
        ([".", "--ai"], "needs Wave Terminal"),
        ([".", "-m", "why?"], "needs --ai"),
        ([".", "--stderr"], "only a job"),
        ([".", "--size", "30"], "needs a terminal"),
    ],
)
def test_what_cannot_be_shown_is_refused_with_the_cause(wave_user, arguments, complaint):
    assert complaint in wave_user.box.wavectl("view", *arguments, check=1).stderr


def test_a_job_without_output_says_so(wave_user):
    job, _ = wave_user.run("true", on="local")
    assert "(succeeded) has no output" in wave_user.wavectl("view", job.id, check=1).stderr
