"""The one writer of cgroups, resctrl and sysctls, and the journal that can undo it.

Strategies say which values they want. File names, formats and the safe order of writes belong here.
"""
