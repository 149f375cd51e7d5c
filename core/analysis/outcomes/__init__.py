"""How jobs end, and how their requests compare with their use."""
