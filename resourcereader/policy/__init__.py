"""Who gets what.

`model` has the policy file's keys, and is where a new key or kind of pool starts. `sharing` picks the terms
for one peer. `arithmetic` has the offer's formula, and dividing a pool among peers.
"""
