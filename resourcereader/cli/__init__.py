"""The `resourcereader` command, and the flags that several subcommands share."""
