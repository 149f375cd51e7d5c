"""Whether a change worked."""
