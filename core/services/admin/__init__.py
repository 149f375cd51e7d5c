"""Looking after a home: backups, domain rules, tokens, erasure and monitoring."""
