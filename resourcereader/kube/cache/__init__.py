"""The one informer: a list and a watch that keep a cache current, and know when it is stale."""
