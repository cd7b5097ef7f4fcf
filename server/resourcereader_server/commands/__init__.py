"""The commands that run in a cluster, their flags, `slo-render` and the demo."""
