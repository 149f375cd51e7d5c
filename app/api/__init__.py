"""Routes for programs. They bypass the pages' sign-in, so they check tokens of their own."""
