"""What our servers tell each other beside Liqo's messages, which stay as they are."""

VIA = "resourcereader-via"
"""On a request: the ids of the servers that it has passed through, separated by commas."""

LOOP = "resourcereader-loop"
"""On a refusal: the id of the server that the request came back to."""

PARTIAL = "resourcereader-partial"
"""On a reply: some pools are left out because their state is unknown, so they must not be zeroed."""

OWN = "resourcereader-own-bin"
"""On a reply to a request with `VIA`: a `PoolResourceList` of what the peer's pods hold, pool for pool."""

IDLE = "resourcereader-idle-bin"
"""On the same: a `PoolResourceList` that names the idle pools."""
