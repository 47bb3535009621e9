"""What is known of a pane's shell, in a form that can be saved."""

from typing import Literal

from msgspec import Struct


class PaneState(Struct, omit_defaults=True):
    """All that a tracker needs to carry on in another process."""

    phase: Literal["unknown", "new", "prompt", "running", "finished"] = "unknown"
    cwd: str | None = None
    title: str | None = None
    job: int | None = None
    exit_code: int | None = None
    command_cwd: str | None = None
    integrated: bool = False
    """Whether the pane has ever printed an OSC 133 mark."""
    marks_lost: bool = False
    """Whether output was lost while the pane was busy, and no mark has come since."""
    marks_starts: bool = False
    entered: bool = False
    """Whether a line has ended since the last prompt or the last command's end."""
    line_was_empty: bool = False
    """Whether the last line to end held just a prompt."""
    doubtful: bool = False
    """Whether all that was seen of the running command would also fit an empty line."""
    awaited_lines: int = 0
    typed_ahead: bool = False
    """Whether the awaited lines were sent before the last prompt, and may never run."""
    unanswered: bool = False
    """Whether no command has ended since lines were last sent."""
    tail: bytes = b""
    held: bytes = b""
