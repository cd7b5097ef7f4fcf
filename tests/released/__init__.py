"""One file of each stored format, as a release wrote or read it. Never change one; add the next version."""
