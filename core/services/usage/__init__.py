"""Questions about many jobs: how the machine is used, and how jobs end."""
