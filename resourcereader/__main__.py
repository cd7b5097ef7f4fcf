"""Starts the command. While it is still being imported, Ctrl-C simply ends the process."""

import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from resourcereader.cli.main import main as run

    run()


if __name__ == "__main__":
    main()
