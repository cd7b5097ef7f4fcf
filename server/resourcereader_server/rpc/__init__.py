"""The gRPC server: its listeners, the service's handlers, and its readiness."""
