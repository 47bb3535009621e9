"""The `[waves]` table: defaults for the options of the same names."""

from waved.core.settings import Section
from waved_protocol.messages.waves import Count, StallRounds


class WaveSettings(Section, frozen=True):
    max_iterations: Count = 20
    max_parallel: Count = 8
    max_round_tasks: Count = 8
    max_tasks: Count = 100
    stall_rounds: StallRounds = 3
    template: str | None = None
    """Relative to the configuration file."""
