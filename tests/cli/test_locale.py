"""Arguments, variables and paths reach a job byte for byte in a locale that is not UTF-8."""

import os
import subprocess
import sys

import pytest

from tests.support.programs import needs

SCRIPT = 'printf "%s|%s|%s|%s" "$1" "$INHERITED" "$EXPLICIT" "${PWD##*/}"'
CLIENT = """
import sys
from waved.client import Client

argv = ["sh", "-c", sys.argv[1], "sh", sys.argv[2]]
sys.stdout.buffer.write(Client().run(argv, set_env={"EXPLICIT": sys.argv[2]}).stdout)
"""
WORDS = [b"caf\xe9", "café€".encode()]


@pytest.fixture(scope="module")
def latin1(tmp_path_factory):
    directory = tmp_path_factory.mktemp("locales")
    command = [needs("localedef"), "-i", "en_US", "-f", "ISO-8859-1", directory / "latin1"]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the locale sources")
    # PYTHONUTF8 makes Python 3.15 follow the locale, as 3.14 does.
    return {"LOCPATH": str(directory), "LC_ALL": "latin1", "PYTHONUTF8": "0"}


def run_with_word(sandbox, word, env, use_python_client=False):
    text = os.fsdecode(word)
    directory = sandbox.work / text
    directory.mkdir(exist_ok=True)
    command = [sandbox.bin / "wavectl", "run", "--env", f"EXPLICIT={text}"]
    command += ["--", "sh", "-c", SCRIPT, "sh", text]
    if use_python_client:
        command = [sys.executable, "-c", CLIENT, SCRIPT, text]
    process = sandbox.spawn(command, env | {"INHERITED": text}, cwd=directory, stdout=-1)
    return process.stdout.read()


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("use_python_client", [False, True], ids=["wavectl", "python"])
def test_latin1_caller_passes_exact_bytes(shared, latin1, word, use_python_client):
    assert run_with_word(shared, word, latin1, use_python_client) == b"|".join([word] * 4)


def test_latin1_daemon_passes_exact_bytes(sandbox, latin1):
    sandbox.start(env=latin1)
    for word in WORDS:
        assert run_with_word(sandbox, word, {}) == b"|".join([word] * 4)


@pytest.mark.parametrize("value", [None, "C", "C.UTF-8"])
def test_job_has_callers_lc_ctype_in_c_locale(shared, value):
    env = {"LANG": "C"} | ({"LC_CTYPE": value} if value else {})
    assert shared.wavectl("run", "-c", "echo ${LC_CTYPE-None}", env=env).stdout == f"{value}\n"
