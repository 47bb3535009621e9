"""Keeps the cost of a conversation from being counted twice when several jobs continue it."""

from msgspec import Struct

from waved.agents.task import Usage
from waved.core.clock import now_ms
from waved.store.notes import Notes

_NOTE = "delegation:conversation:"


class Total(Struct):
    counted: Usage
    at: int


class Conversations:
    """Only those with more than one job: for the rest, that job's own count is the total."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def counted(self, conversation: str, otherwise: Usage) -> Usage:
        return self._notes.get(_NOTE + conversation, Total, Total(otherwise, 0)).counted

    def count(self, conversation: str, counted: Usage) -> None:
        self._notes.set(_NOTE + conversation, Total(counted, now_ms()))

    def forget_older_than(self, seconds: float) -> None:
        for conversation, total in self._notes.under(_NOTE, Total).items():
            if total.at < now_ms() - seconds * 1000:
                self._notes.delete(_NOTE + conversation)
