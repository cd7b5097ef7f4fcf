"""What becomes of a pod's spec on its way from a peer to idle capacity. The webhook and `fit` share it."""
