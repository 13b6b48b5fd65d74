"""Results as figures, tables, HTML and sentences. No result is defined or computed here."""
