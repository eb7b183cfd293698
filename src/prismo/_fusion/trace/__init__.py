"""Recording operations, through a tree that remembers the sequences it has seen."""
