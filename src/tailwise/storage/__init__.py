"""Model files. Loading builds only classes marked ``@stored``, and runs no code from the file."""

from tailwise.storage.file import FORMAT_VERSION, MODEL_FILE, load, save
from tailwise.storage.tags import stored

#: A regressor keeps no label, and no place on a map, that fewer rows than this stand behind.
MIN_ROWS_KEPT = 5

__all__ = ["FORMAT_VERSION", "MIN_ROWS_KEPT", "MODEL_FILE", "load", "save", "stored"]
