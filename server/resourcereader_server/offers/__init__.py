"""Between the readers and the RPCs: each peer's cached offer, announcing changes, and agents' streams.

Which of an agent's reports count is decided in the core's `accounting/live_reports.py`.
"""
