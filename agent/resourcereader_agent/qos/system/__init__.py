"""Strategies beyond pods' cgroups: kernel settings, resctrl, and programs outside Kubernetes."""
