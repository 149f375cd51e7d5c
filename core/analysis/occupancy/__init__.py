"""What ran on which node, and when the machine stood idle."""
