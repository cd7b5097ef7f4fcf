"""The commands by job. Listing them from here spares importing them all."""

from collections.abc import Mapping
from typing import NamedTuple


class Listing(NamedTuple):
    summary: str
    example: str
    """Its arguments."""


GROUPS: Mapping[str, Mapping[str, Listing]] = {
    "Try it": {
        "demo": Listing("Watch an offer follow an example cluster.", ""),
        "agent-demo": Listing("Watch an example node lend and take back.", ""),
        "estimate": Listing("Say what a cluster could lend.", "--prometheus http://localhost:9090"),
    },
    "See what is happening": {
        "status": Listing("Show pools, peers and nodes.", "--watch"),
        "doctor": Listing("Find what is wrong, and say how to mend it.", "--context production"),
        "history": Listing("Show how a peer's offer changed, and why.", "--cluster-id rome --since 6h"),
        "settings": Listing("Show a node's settings and where they came from.", "worker-1"),
        "console": Listing("Show the fleet in a browser.", "--demo"),
    },
    "Ask about an offer": {
        "read": Listing("Print what a peer is offered.", "--installed --cluster-id rome"),
        "watch": Listing("Print an offer whenever it changes.", "--server localhost:6001 --cluster-id rome"),
        "explain": Listing("Show why an offer is what it is.", "--installed --cluster-id rome"),
        "fit": Listing("Count the replicas of a pod that would run.", "deployment.yaml --installed"),
    },
    "Check and change what is lent": {
        "check": Listing("Check a policy file.", "values.yaml"),
        "diff": Listing("Show what a new policy would change.", "old-values.yaml new-values.yaml"),
        "slo-render": Listing("Check a NodeSLO ConfigMap.", "slo-config.yaml --label pool=batch"),
        "reclaim": Listing("Take back a node, or all that a peer holds.", "--node worker-1 --dry-run"),
        "remove": Listing("Make a server forget a peer.", "--server localhost:6001 --cluster-id rome"),
    },
    "On a node": {
        "agent-check": Listing("Show what this node's kernel supports.", "-o json"),
        "agent-restore": Listing("Undo all that a stopped agent changed.", "--dry-run"),
    },
    "Run a part (the chart does this)": {
        "serve": Listing("Tell peers what they may use.", "--policy policy.yaml"),
        "agent": Listing(
            "Lend a node's idle capacity, and guard its owners.", "--node-name worker-1 --dry-run"
        ),
        "webhook": Listing(
            "Turn peers' pods into borrowers.", "--policy policy.yaml --tls-cert tls.crt --tls-key tls.key"
        ),
        "slice-controller": Listing(
            "Grant Liqo's ResourceSlices.", "--class-name exact --policy policy.yaml"
        ),
        "slo-controller": Listing("Give each node its NodeSLO.", "--config-namespace koordinator-system"),
    },
    "Set up your shell": {
        "completion": Listing("Print the script for tab completion.", "bash >> ~/.bashrc"),
    },
}
LISTINGS = {name: listing for group in GROUPS.values() for name, listing in group.items()}
