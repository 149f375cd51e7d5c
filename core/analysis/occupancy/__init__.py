"""What ran on which node, where the machine stood idle, and where jobs fail."""
