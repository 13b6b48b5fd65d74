"""Controls and layout that several pages share."""
