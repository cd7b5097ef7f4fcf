"""Calling a server: the two public clients, the agent's publisher, and their retries and deadlines."""
