"""The wire contract: modules generated from `proto/`, and conversions to and from them."""
