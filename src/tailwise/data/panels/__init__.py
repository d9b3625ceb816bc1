"""From a table in any of the usual shapes to one row for each series and time."""

from tailwise.data.panels.panel_table import PanelTable, as_panel, read_panel, with_keys

__all__ = ["PanelTable", "as_panel", "read_panel", "with_keys"]
