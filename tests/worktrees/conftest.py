import shutil

import pytest

from tests.support.programs import needs
from tests.support.sandbox import Sandbox
from tests.worktrees.repositories import LINES, make_repository
from tests.worktrees.scripted import CONFIG


@pytest.fixture(scope="session")
def pristine_repository(tmp_path_factory):
    needs("git")
    files = {"a.txt": LINES, "src/b.txt": "b\n", ".gitignore": "*.env\nbuild/\n"}
    return make_repository(tmp_path_factory.mktemp("pristine"), files)


@pytest.fixture
def repo(pristine_repository, tmp_path):
    return shutil.copytree(pristine_repository, tmp_path.resolve() / "repo")


@pytest.fixture(scope="module")
def box():
    with Sandbox() as sandbox:
        yield sandbox.start(CONFIG)
