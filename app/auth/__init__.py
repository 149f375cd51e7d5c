"""Who gets in: gates in front of the server, and the sign-in that pages use."""
