"""What runs probes, handlers and strategies, ours and other people's: event queues and the registry.

This is the plugin API, so what the docs name here must keep working.
"""
