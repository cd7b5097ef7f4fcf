"""Working out the loan, and showing it in node status, in the taint and in reports to the servers.

When the loan is withdrawn is decided in `model/state.py`.
"""
