"""The Wave double in the contract suite, in both flavours."""

from tests.support.wave import WaveDouble
from tests.terminals.contract.rig import Rig


class ForkRig(Rig):
    kind = "wave"
    flavour = "fork"
    lacks = frozenset({"cursor", "signal_any", "actions"})

    def __init__(self, folder, env):
        self.wave = WaveDouble(self.flavour, shell=env["SHELL"], environment=env)
        self.wave.shows_every_tab = True
        self.session = self.wave.workspace

    @property
    def config(self):
        return f'[terminals.wave]\nkind = "wave"\nprogram = "{self.wave.program}"\n'

    @property
    def inside(self):
        return {name: value for name, value in self.wave.env().items() if name != "PATH"}

    def close(self):
        self.wave.close()


class StockRig(ForkRig):
    flavour = "stock"
    lacks = ForkRig.lacks | {"send", "signal", "target", "position", "size", "tabs"}
    lacks |= {"tab_create", "tab_name", "tab_rename", "tab_move", "tab_delete"}


RIG = [StockRig, ForkRig]
