"""Clients for a `resource_reader` server. Only the names in `__all__` are public."""

from resourcereader_clients.async_client import AsyncClient
from resourcereader_clients.client import Client
from resourcereader_clients.external import ExternalMonitor

__all__ = ["AsyncClient", "Client", "ExternalMonitor"]
