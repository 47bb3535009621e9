"""traa.sh in the contract suite: the real server with TRAASH_BIN, else the double."""

from tests.support.traash.mux import PrivateMux
from tests.terminals.contract.rig import Rig


class TraashRig(Rig):
    kind = "traash"
    session = "default"
    lacks = frozenset(
        {"background", "position", "size", "tab_name", "tab_rename", "tab_move", "this"}
    )

    def __init__(self, folder, env):
        self.mux = PrivateMux(env | {"XDG_RUNTIME_DIR": str(folder)}).start()

    @property
    def config(self):
        return f'[terminals.traash]\nkind = "traash"\nsocket = "{self.mux.path}"\n'

    @property
    def inside(self):
        return {"TRAASH_SHELL_INTEGRATION": "1"}

    def close(self):
        self.mux.close()


RIG = TraashRig
