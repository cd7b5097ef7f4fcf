"""What will probably stay idle: a node's history, the forecast from it, and the score of past loans.

The agent and `estimate` share all of this.
"""
