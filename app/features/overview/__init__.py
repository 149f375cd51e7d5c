"""The headline figures, and what needs attention."""
