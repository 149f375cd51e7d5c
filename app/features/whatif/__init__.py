"""A scenario beside the centre's own policy."""
