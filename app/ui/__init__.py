"""What the features share: the page frame, filters, tables, chart style, links and reports."""
