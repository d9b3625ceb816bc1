"""Model files. Loading builds only classes marked ``@stored``, and runs no code from the file."""

from tailwise.storage.file import FORMAT_VERSION, MODEL_FILE, load, save
from tailwise.storage.tags import stored

__all__ = ["FORMAT_VERSION", "MODEL_FILE", "load", "save", "stored"]
