"""Who may call: keys, accounts, token issuers and rate limits."""
