"""The one retry schedule."""

from tenacity import wait_random, wait_random_exponential

# The jitter keeps many clients from returning together; the floor keeps one from spinning.
BACKOFF = wait_random(0.05, 0.1) + wait_random_exponential(multiplier=0.1, max=5)
