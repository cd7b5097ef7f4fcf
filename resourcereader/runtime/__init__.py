"""The one manager, and what it gives each daemon: logs, health, metrics, leader election and Events."""
