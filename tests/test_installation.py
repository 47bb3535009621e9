"""The project as users get it: built, installed elsewhere, and upgraded under a running job."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import needs
from tests.support.sandbox import Sandbox
from tests.support.waiting import PATIENCE, alive, pid_in, until
from waved import __version__

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def pip(venv, *arguments):
    subprocess.run([venv / "bin" / "pip", "-q", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the files as they are now."""
    needs("git")
    copy = tmp_path_factory.mktemp("source") / "waved"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    script = "git init -q && git add . && git -c user.name=t -c user.email=t@localhost commit -qm t"
    subprocess.run(script, shell=True, cwd=copy, check=True)
    return copy


@pytest.fixture(scope="module")
def venv(tmp_path_factory, source):
    folder = tmp_path_factory.mktemp("installed") / "a venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip(folder, "install", f"git+{source.as_uri()}")
    return folder


def test_it_works_from_a_git_url_without_the_extras(venv):
    with Sandbox(bin_dir=venv / "bin") as box:
        result = box.wavectl("run", "--", "echo", "hello", env={"WAVED_AUTOSTART": "1"}, check=0)
        assert result.stdout == "hello\n"
        assert "wrote" in box.wavectl("service", "install", "--no-start", check=0).stdout
        assert "__waved_" in box.wavectl("shell-init", "bash", check=0).stdout
        marketplace = Path(box.wavectl("wave", "plugin", check=0).stdout.strip())
        assert (marketplace / "plugin" / "hooks" / "hooks.json").is_relative_to(venv)
        assert (marketplace / "plugin" / "hooks" / "hooks.json").exists()
        assert "pip install" in box.wavectl("top", check=1).stderr
        assert "pip install" in box.wavectl("mcp", check=1).stderr


def test_replacing_the_wheel_in_mid_job_loses_nothing(venv, source, tmp_path):
    version_file = source / "waved" / "__init__.py"
    version_file.write_text(version_file.read_text().replace(__version__, "99.0"))
    pip(venv, "wheel", "--no-deps", "-w", tmp_path, source)
    with Sandbox(bin_dir=venv / "bin") as box:
        script = (
            "echo $PPID > runner; echo before; until [ -e go ]; do sleep 0.05; done; echo after"
        )
        client = box.start().start_wavectl("run", "-c", script)
        old_runner = pid_in(box.work / "runner")
        queued = box.submit("echo $PPID", after=[1])

        pip(venv, "install", "--no-deps", *tmp_path.glob("*.whl"))
        box.stop()
        assert box.start().client.status().version == "99.0"
        (box.work / "go").touch()

        assert client.communicate(timeout=PATIENCE) == (b"before\nafter\n", b"")
        assert box.wait(queued).state == "succeeded"
        assert int(box.client.output(queued)) != old_runner
        until(lambda: not alive(old_runner), "the outdated runner to retire")
