import re
import signal
import tomllib
from pathlib import Path
from typing import get_args, get_origin

import msgspec
import pytest

from tests.support.waiting import until
from waved.daemon.config import ConfigFile
from waved.daemon.daemon import feature_types
from waved.terminals.registry import terminal_kinds
from waved_protocol.errors import WavedError

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"


def load(path):
    return ConfigFile(path, True, feature_types(), terminal_kinds()).load()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[queues.default]\nslot = 2", "queues.default.slot: unknown key; did you mean `slots`?"),
        ("[queue.default]", "queue: unknown key; did you mean `queues`?"),
        ("[queues.a]\nslots = 0", "queues.a.slots: expected integer >= 1"),
        ('[queues.a]\nslots = "4"', "queues.a.slots: expected integer, got string"),
        ("[queues]\nslots = 4", "queues.slots: expected table, got integer"),
        ('[jobs]\nkeep_for = "a week"', "jobs.keep_for: 'a week' is not a duration; write it like"),
        ('[log]\nlevel = "loud"', "log.level: set it to one of debug, "),
        ('[terminals.x]\nkind = "xterm"', "terminals.x.kind: set it to one of "),
        ('[terminals."a:b"]\nkind = "tmux"', "terminals.a:b: choose a name"),
        ("[jobs", "is not valid TOML"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_mend(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(WavedError) as error:
        load(tmp_path / "c.toml")
    assert error.value.message.startswith(f"{tmp_path / 'c.toml'}: {message}")


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "c.toml").write_bytes(b"\xef\xbb\xbf[queues.default]\r\nslots = 7\r\n")
    assert load(tmp_path / "c.toml").queues["default"].slots == 7


def test_the_example_holds_the_defaults(tmp_path):
    (tmp_path / "empty.toml").touch()
    example, defaults = load(EXAMPLE), load(tmp_path / "empty.toml")
    assert msgspec.structs.replace(example, queues={}) == defaults
    assert example.queues["default"] == type(example.queues["default"])()


def test_the_example_shows_every_key_and_what_it_switches_off_is_valid(tmp_path):
    # Prose starts with "# ", and what is switched off with a bare "#".
    text = re.sub(r"(?m)^#(?=[^ #\n])", "", EXAMPLE.read_text())
    (tmp_path / "all.toml").write_text(text)
    config = load(tmp_path / "all.toml")
    sections = [type(section) for section in (config.queues["default"], config.jobs)]
    sections += [type(config.events), type(config.log)]
    sections += [kind.config_type for kind in terminal_kinds().values()]
    for feature in feature_types():
        assert feature.sections.keys() <= tomllib.loads(text).keys()
        sections += [
            get_args(each)[1] if get_origin(each) is dict else each
            for each in feature.sections.values()
        ]
    keys = {field.encode_name for each in sections for field in msgspec.structs.fields(each)}
    assert {key for key in keys if not re.search(rf"\b{key}( =|[].])", text)} == set()


def test_a_daemon_with_a_bad_file_says_so_and_does_not_start(sandbox):
    sandbox.configure("[jobs]\nmax_outptu = 1")
    result = sandbox.wavectl("run", "--", "true", env={"WAVED_AUTOSTART": "1"}, check=125)
    assert f"{sandbox.config_file}: jobs.max_outptu: unknown key" in result.stderr


def test_hangup_reloads_and_a_bad_reload_keeps_the_old_configuration(waved):
    def slots():
        return waved.client.status().queues[0].slots

    waved.configure("[queues.default]\nslots = 9")
    waved.daemon.send_signal(signal.SIGHUP)
    until(lambda: slots() == 9)
    waved.configure("[queues.default]\nslots = -1")
    assert "queues.default.slots" in waved.wavectl("reload", check=1).stderr
    assert slots() == 9
    assert "the old configuration is in use" in waved.wavectl("status").stdout
