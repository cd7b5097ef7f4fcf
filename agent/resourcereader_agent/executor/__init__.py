"""The one writer of cgroups, resctrl and sysctls, and the journal that can undo it."""
