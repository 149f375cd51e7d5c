"""Reports: one HTML file that needs nothing else, fit to print."""
