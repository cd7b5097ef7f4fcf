"""Taking a node, or all that a peer holds, back for the owners."""
