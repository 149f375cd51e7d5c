"""Tables in, answers out: utilization, occupancy, outcomes, survival and diagnosis."""
