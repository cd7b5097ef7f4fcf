"""The controller for one class of ResourceSlices."""
