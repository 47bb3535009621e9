"""Tells whether a wave is getting anywhere."""

import zlib

from waved.waves.model import WaveState

MAX_FINDINGS = 200


def note_answer(state: WaveState, text: str, reads: bool) -> None:
    """A new answer is progress where changed files cannot be expected: from a task that only
    reads, or outside a repository. Elsewhere it may be a worker's empty claim."""
    memory, checksum = state.memory, zlib.crc32(text.encode(errors="replace"))
    if checksum not in memory.findings:
        memory.findings = [*memory.findings[1 - MAX_FINDINGS :], checksum]
        memory.news |= reads or state.wave.base is None


def take_stock(state: WaveState, fingerprint: str) -> None:
    """Judge the round before. Called once in each iteration, as the planner first answers."""
    memory = state.memory
    moved = memory.news or fingerprint != memory.fingerprint
    memory.idle_rounds = 0 if moved else memory.idle_rounds + 1
    memory.fingerprint, memory.news = fingerprint, False


def is_stalled(state: WaveState) -> bool:
    return 0 < state.terms.stall_rounds <= state.memory.idle_rounds and not state.memory.news
