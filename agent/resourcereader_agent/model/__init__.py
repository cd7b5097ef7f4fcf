"""The agent's vocabulary: its node and pods, their roles, events, eviction rules, and its state machine.

Nothing here does I/O.
"""
