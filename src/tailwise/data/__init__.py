"""Reading files, column types, features and panels."""
