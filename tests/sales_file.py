"""A small file, and the rows that it holds."""

from datetime import date

HEADER = "town,sold,price\n"
BODY = "Zürich,2024-01-31,10.5\nBern,2024-02-01,20\nChur,2024-02-13,30\nSion,2024-03-01,45\n"
PLAIN = HEADER + BODY
EXPECTED = [
    ("Zürich", date(2024, 1, 31), 10.5),
    ("Bern", date(2024, 2, 1), 20),
    ("Chur", date(2024, 2, 13), 30),
    ("Sion", date(2024, 3, 1), 45),
]
