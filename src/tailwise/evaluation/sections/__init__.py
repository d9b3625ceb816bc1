"""The sections of a report. Each turns scored rows into text, tables and charts."""
