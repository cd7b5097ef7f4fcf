"""Clients for a `resource_reader` server. Only the names in `__all__` are public."""

from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit
from resourcereader.advice.history import History
from resourcereader.advice.together import WholeFit
from resourcereader.net.tls import Tls
from resourcereader_clients.readers.external import ExternalMonitor
from resourcereader_clients.rpc.async_client import AsyncClient
from resourcereader_clients.rpc.client import Client

__all__ = ["AsyncClient", "Client", "Explanation", "ExternalMonitor", "Fit", "History", "Tls", "WholeFit"]
