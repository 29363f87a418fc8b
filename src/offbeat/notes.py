"""Notes are sentences. Those that only say what was read and chosen are routine, and shrink to a few words."""

from collections.abc import Iterable


class Routine(str):
    """A note that casts no doubt. It stands as any other, but for people it may be shown as its `brief`."""

    __slots__ = ("brief",)

    def __new__(cls, text: str, brief: str = "") -> "Routine":
        note = super().__new__(cls, text)
        note.brief = brief
        return note

    brief: str


def reworded(note: str, text: str) -> str:
    """Another text for a note, which is routine if the note was."""
    return Routine(text, note.brief) if isinstance(note, Routine) else text


def condensed(notes: Iterable[str]) -> tuple[list[str], str]:
    """The doubts in full, and the routine notes as one line.

    >>> condensed([Routine("Column 'Day' is the time.", "time 'Day'"), "It is short.", Routine("So it goes.")])
    (['It is short.'], "Read with time 'Day'.")
    """
    notes = list(notes)
    briefs = dict.fromkeys(note.brief for note in notes if isinstance(note, Routine) and note.brief)
    return [note for note in notes if not isinstance(note, Routine)], f"Read with {', '.join(briefs)}." * bool(briefs)
