"""The whole of what a chain of readers knows: a survey of it, and the history of its offers."""
