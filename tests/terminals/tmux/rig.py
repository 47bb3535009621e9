"""Real tmux in the contract suite."""

from tests.support.tmux import PrivateTmux
from tests.terminals.contract.rig import Rig


class TmuxRig(Rig):
    kind = "tmux"
    session = "dev"

    def __init__(self, folder, env):
        self.tmux = PrivateTmux(folder, env)
        self.tmux.new_session(self.session)
        self._inside = self.tmux.inside()

    @property
    def config(self):
        return self.tmux.config()

    @property
    def inside(self):
        return self._inside

    def close(self):
        self.tmux.close()


RIG = TmuxRig
