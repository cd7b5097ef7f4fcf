"""The sharing policy: its values, its file and its arithmetic."""
