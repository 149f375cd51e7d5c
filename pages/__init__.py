"""One script a page: read the filters, call a service, draw."""
