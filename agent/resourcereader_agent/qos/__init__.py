"""Protecting the owners: the manager, and the strategies that it runs."""
