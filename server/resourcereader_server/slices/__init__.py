"""The controller that grants Liqo 1.x's ResourceSlices of one class. `decision.py` has its rules."""
