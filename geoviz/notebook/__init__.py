"""What Python callers get: results that show themselves in a notebook. They stand above the views for that."""
