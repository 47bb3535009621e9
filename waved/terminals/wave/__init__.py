"""Wave Terminal, driven through its `wsh` command. A workspace is a session, and a block a pane."""

from waved.terminals.wave.tabs import WaveTabs
from waved.terminals.wave.views import WaveViews


class WaveTerminal(WaveTabs, WaveViews):
    pass


TERMINAL = WaveTerminal
