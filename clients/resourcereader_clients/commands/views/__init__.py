"""How results look in a terminal: tables, units, JSON and YAML."""
