"""Parts of the Certify page."""
