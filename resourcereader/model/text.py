"""Makes other people's text safe to show."""

import os
import socket
import ssl


def printable(text: str) -> str:
    """Escapes line breaks, terminal controls and bidirectional marks, so that text stays on its line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str, limit: int = 60) -> str:
    """For a value inside a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def os_reason(error: OSError) -> str:
    """The system's own words, such as `Connection refused`, without Python's wrapping."""
    if isinstance(error, socket.gaierror | ssl.SSLError) or not error.errno:
        return error.strerror or str(error) or "the connection was closed"
    return os.strerror(error.errno)
