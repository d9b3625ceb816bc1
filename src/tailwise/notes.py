"""What a user should be told about their data or their model."""

from typing import Literal, Self

#: "leak": a column gives the target away. "skipped": rows of a file were not read as data.
#: "missing": cells of a file were read as missing.
Kind = Literal["info", "leak", "skipped", "missing"]


class Note(str):
    """A sentence for the user. Code that treats some notes apart reads ``kind``, never the text.

    Examples
    --------
    >>> kind_of(Note("Drop 'tax'.", "leak")), kind_of("Column 'leak' is empty.")
    ('leak', 'info')
    """

    kind: Kind

    def __new__(cls, text: str, kind: Kind = "info") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


def kind_of(note: str) -> Kind:
    """Return a note's kind. Plain text is information."""
    return note.kind if isinstance(note, Note) else "info"
