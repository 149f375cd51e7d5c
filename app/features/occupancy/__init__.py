"""What ran where, who used the machine, and how long jobs waited."""
