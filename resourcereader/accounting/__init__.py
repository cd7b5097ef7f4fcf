"""What is free: which nodes count, what pods hold, and the running totals of each pool.

The feeds fill it from a cluster or a snapshot, and agents' reports are laid over node status here. Who gets
how much of it belongs in `policy/`.
"""
