"""A double of Wave Terminal and its `wsh`, with real processes on real PTYs.

It follows the source of Wave v0.14.5 ("stock") and of the fork that adds tabs, `sendkeys` and
placement ("fork"), surprises included. It was never compared with the running application.
"""

from tests.support.wave.app import FLAVOURS, WaveDouble

__all__ = ["FLAVOURS", "WaveDouble"]
