"""For a function with no source: stand-ins take the place of its array arguments."""
