#!/usr/bin/env python3
"""Runs clang-tidy on the project's sources, or on those under the given paths.

Most of its time goes into the standard headers, so sources that share their flags are checked together, in one
translation unit. File-local names that collide there are renamed by macros.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_TOGETHER = 24
DECLARATION = re.compile(r"^(?!template|using [^=\n]*$|[A-Z_]+\()(?=\w).*?(\w+)(?:\(|\[| =| \{| :| final|;)", re.M)
# Repeating it is harmless, and a macro would rename both sides.
SHORT_NAME = re.compile(r"^using (\w+) = .*::\1;$", re.M)

Flags = tuple[str, ...]


def sources_by_flags(build: Path, paths: list[Path]) -> dict[Flags, list[Path]]:
    """A source that is compiled for several instruction sets is checked for the first."""
    groups = defaultdict(list)
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        wanted = any(source.is_relative_to(path) for path in paths) and not source.is_relative_to(build)
        if wanted and source.suffix == ".cc" and source not in seen:
            seen.add(source)
            words = shlex.split(entry["command"])
            groups[tuple(words[1 : words.index("-o")])].append(source)
    return groups


def local_names(text: str) -> set[str]:
    """What the anonymous namespaces declare. clang-format starts those lines in the first column."""
    inside = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.DOTALL | re.MULTILINE))
    return set(DECLARATION.findall(SHORT_NAME.sub("", inside)))


def combined(sources: list[Path]) -> str:
    """Headers come first, so that the renaming cannot reach into them."""
    texts = [source.read_text() for source in sources]
    openings = [re.split(r"^#(?!include)", text, maxsplit=1, flags=re.MULTILINE)[0] for text in texts]
    lines = [line for opening in openings for line in re.findall(r"^#include .*", opening, re.MULTILINE)]
    taken: set[str] = set()
    for index, (source, text) in enumerate(zip(sources, texts, strict=True)):
        names = local_names(text)
        lines += [f"#define {name} {name}_{index}" for name in names & taken]
        lines.append(f'#include "{source}"  // NOLINT(bugprone-suspicious-include)')
        lines += [f"#undef {name}" for name in names & taken]
        taken |= names
    return "\n".join(lines) + "\n"


def check(sources: list[Path], flags: Flags) -> str:
    """Gives the findings. Sources that do not compile together after all are checked apart."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        unit.write(combined(sources))
        unit.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", unit.name, "--", *flags, "-w"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    errors = re.findall(r"^\S+: error: .*\[clang-diagnostic-error\]$", done.stdout, re.MULTILINE)
    if errors and len(sources) > 1:
        print(f"clang-tidy: splitting a unit that does not compile: {errors[0]}", file=sys.stderr)
        # An error in a template is the fault of the source that its notes lead to.
        places = "".join(errors + re.findall(r"^\S+: note: .* requested here$", done.stdout, re.MULTILINE))
        apart = [source for source in sources[1:] if f"{source}:" in places] or sources[len(sources) // 2 :]
        return check([source for source in sources if source not in apart], flags) + check(apart, flags)
    return "" if done.returncode == 0 else done.stdout or done.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=lambda text: Path(text).resolve(), default=[ROOT])
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default=ROOT / "build")
    options = parser.parse_args()
    groups = sources_by_flags(options.build, options.paths)
    if not groups:
        parser.error("no compiled source lies under those paths")
    units = [
        (sources[first : first + MOST_TOGETHER], flags)
        for flags, sources in groups.items()
        for first in range(0, len(sources), MOST_TOGETHER)
    ]
    units.sort(key=lambda unit: len(unit[0]), reverse=True)
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(lambda unit: check(*unit), units):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    print(f"clang-tidy: {sum(map(len, groups.values()))} sources in {len(units)} units", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
