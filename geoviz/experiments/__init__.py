"""What the pages and the CLI run: named models, stored jobs and their worker."""
