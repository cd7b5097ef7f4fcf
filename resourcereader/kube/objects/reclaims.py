"""The record of peers that are being reclaimed. It has a key for each, whose value says since when."""

from collections.abc import Mapping

from resourcereader.kube.objects.config_maps import ConfigMap, config_map_kind

# Every cluster has this namespace, so a server finds the record wherever it runs.
NAMESPACE, NAME = "kube-system", "resourcereader-reclaims"
RECLAIMS = config_map_kind(NAMESPACE, NAME)


def reclaimed_in(stored: Mapping[str, ConfigMap]) -> frozenset[str]:
    return frozenset(peer for each in stored.values() for peer in each.data)
