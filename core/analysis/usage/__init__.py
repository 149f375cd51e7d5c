"""Hours used, capacity, and the periods that the data covers."""
