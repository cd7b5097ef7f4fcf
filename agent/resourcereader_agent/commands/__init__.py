"""The agent's commands and their flags. They parse, wire and print, and decide nothing."""
