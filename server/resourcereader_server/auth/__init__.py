"""Who is calling, and what they may do: peers by certificate, and agents by token."""
