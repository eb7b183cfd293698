"""How the recorder comes to see what a function does."""
