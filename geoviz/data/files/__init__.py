"""Users' own data files."""
