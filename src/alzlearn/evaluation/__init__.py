"""One procedure that scores every method, and the papers' claims."""
