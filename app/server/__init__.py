"""Start-up, the access gate, visitors, and what the server caches for all of them."""
