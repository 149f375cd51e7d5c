"""Questions about single jobs: finding them, why they ended, and what to request next."""
