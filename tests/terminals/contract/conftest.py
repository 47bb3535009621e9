import importlib
import itertools
from pathlib import Path

import pytest

from tests.support.sandbox import Sandbox
from tests.terminals.contract.desk import Desk
from tests.terminals.contract.shells import SHELLS, shell_environment

BACK_ENDS = Path(__file__).parent.parent


def _cases():
    """The everyday suite has each back end once, and CI has every flavour with every shell."""
    folders = sorted(path.parent.name for path in BACK_ENDS.glob("*/rig.py"))
    folders.remove("contract")
    for folder, everyday_shell in zip(folders, itertools.cycle(SHELLS)):
        rigs = importlib.import_module(f"tests.terminals.{folder}.rig").RIG
        rigs = rigs if isinstance(rigs, list) else [rigs]
        for rig, shell in itertools.product(rigs, SHELLS):
            marks = [] if (rig, shell) == (rigs[-1], everyday_shell) else [pytest.mark.slow]
            name = f"{rig.__name__.removesuffix('Rig').lower()}-{shell}"
            yield pytest.param((rig, shell), id=name, marks=marks)


def pytest_collection_modifyitems(items):
    def applies(item):
        abilities = getattr(getattr(item, "function", None), "abilities", ())
        return not abilities or item.callspec.params["running"][0].lacks.isdisjoint(abilities)

    items[:] = filter(applies, items)


@pytest.fixture(scope="module", params=list(_cases()))
def running(request):
    rig_type, shell = request.param
    with Sandbox() as box:
        folder = box.root / "t"
        folder.mkdir()
        rig = rig_type(folder, shell_environment(box.home, shell))
        try:
            yield Desk(box.start(rig.config), rig)
            box.stop()
        finally:
            rig.close()


@pytest.fixture
def desk(running):
    """One terminal and its daemon. The first pane is at an empty prompt, in the active tab."""
    running.begin()
    yield running
    running.tidy()
