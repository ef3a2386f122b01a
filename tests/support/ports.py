"""Ports for the tests in Python."""

import socket


def reserved_port(host: str = "127.0.0.1") -> socket.socket:
    """Bound but not listening: nobody else is given the port, and a server may still take it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    return holder
