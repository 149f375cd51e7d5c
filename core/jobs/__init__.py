"""The words that all else uses: the job table, outcomes, domains, filters and units."""
