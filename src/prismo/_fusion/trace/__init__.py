"""One call's walk through the tree of recorded sequences, and running what is pending."""
