"""The strategies. Each gathers its figures, asks a rule, and hands the result on."""
