"""Everything that jobfate knows and computes. Nothing here draws or prints."""
