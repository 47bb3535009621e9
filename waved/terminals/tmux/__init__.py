"""tmux, through one control-mode client for each session."""

from waved.terminals.tmux.driving import Driving
from waved.terminals.tmux.windows import Windows


class Tmux(Driving, Windows):
    pass


TERMINAL = Tmux
