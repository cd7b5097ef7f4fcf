"""The scheduler's rules beyond one node's resources: ports, affinity between pods, spread and claims."""
