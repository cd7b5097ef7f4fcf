"""The command with no history and no metrics by peer, to measure what those cost."""

from unittest.mock import AsyncMock, patch

from resourcereader.__main__ import main
from resourcereader_server.rpc import server

with (
    patch.object(server, "Chronicle", return_value=AsyncMock()),
    patch.object(server, "PeerMetrics", return_value=AsyncMock(collect=None)),
):
    main()
