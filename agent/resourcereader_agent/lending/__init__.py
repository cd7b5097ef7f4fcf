"""Finding idle capacity, lending it, and taking it back."""
