"""The NodeSLO resource, as the controller writes it and the agent reads it."""
