"""The CPU and memory limits that a borrower gets for its batch resources."""
