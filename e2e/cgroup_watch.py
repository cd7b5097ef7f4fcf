"""Watches cgroup files from inside the guest, to time how long a limit is off."""

from itertools import pairwise

# Nothing in the loop forks, which is slow under emulation.
_SCRIPT = """
exec 3<> <(:)
declare -A last
while :; do
    for file in "$@"; do
        value=absent
        read -r value _ 2>/dev/null < "$file"
        [[ $value == "${last[$file]}" ]] || echo "$EPOCHREALTIME $file $value"
        last[$file]=$value
    done
    read -rt 0.05 -u 3
done
"""


class CgroupWatch:
    def __init__(self, guest, files):
        self._guest = guest
        guest.write("/run/watch.sh", _SCRIPT)
        output = "--property=StandardOutput=truncate:/run/watch.log"
        guest.run(f"systemd-run --unit=watch --nice=-20 {output} bash /run/watch.sh {' '.join(files)}")

    def lapses(self, file, is_limit):
        """The length in seconds of each spell in which the file was there and did not hold the limit."""
        *lines, now = self._guest.run("cat /run/watch.log; date +%s.%N").splitlines()
        changes = [(float(at), value) for at, path, value in map(str.split, lines) if path == file]
        lapses, was_off = [], False
        for (start, value), (end, _) in pairwise([*changes, (float(now), "")]):
            if is_off := value != "absent" and not is_limit(value):
                lapses.append(end - start + (lapses.pop() if was_off else 0))
            was_off = is_off
        return [round(each, 2) for each in lapses]

    def close(self):
        self._guest.run("systemctl stop watch")
