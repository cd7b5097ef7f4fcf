"""What a cluster could lend: the sources of past usage, a replay through the agent's rule, and the views."""
