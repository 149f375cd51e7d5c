"""How jobs end, and what that costs."""
