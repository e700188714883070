"""Checks the stores in interop/stores against their known failures."""

import argparse
import contextlib
import dataclasses
import fnmatch
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers import ServerError, run_server

INTEROP = Path(__file__).resolve().parent
ROOT = INTEROP.parent
INTERFACES = ("adk", "langgraph", "openai-agents")
# An advisory rule only warns, so it cannot change the result of a gate.
ADVISORY_RULES = ("atomic", "differences", "open", "scale", "serializer")
TELEMETRY_OFF = {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true"}
RESULT_BY_EXIT_CODE = {0: "ok", 1: "FAILED"}


@dataclasses.dataclass(frozen=True)
class Subject:
    """One table of subjects.toml."""

    name: str
    server: str | None = None
    environment: str | None = None
    volatile: bool = False
    ungated: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def interface(self) -> str:
        return next(name for name in INTERFACES if self.name.startswith(name.replace("-", "_")))

    @property
    def interpreter(self) -> str:
        if not self.name.endswith(".py"):
            return "node"
        directory = INTEROP / "environments" / self.environment if self.environment else ROOT
        return str(directory / ".venv/bin/python")

    def matches(self, pattern: str) -> bool:
        if pattern == "ci":
            return not self.volatile and self.server in (None, "postgres")
        return pattern == self.server or fnmatch.fnmatchcase(self.name, pattern)


def parse_arguments(subjects: list[Subject]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="interop/check", description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        default=["*"],
        metavar="PATTERN",
        help="a glob over the file names in stores/, or a group: ci, postgres, redis, mongodb or mysql (default: all)",
    )
    parser.add_argument("--all-rules", action="store_true", help="search under every rule, with no regression cases")
    parser.add_argument("--update", action="store_true", help="rewrite the known failures, and add their regression cases")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=2, help="subjects checked at a time (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=ROOT / "agentconform-out", help="directory of reports and scripts")
    parser.add_argument("--shell", metavar="COMMAND", help="run COMMAND with the subjects' servers, in place of the check")
    arguments = parser.parse_args()
    for pattern in arguments.patterns:
        if not any(subject.matches(pattern) for subject in subjects):
            parser.error(f"{pattern!r} matches no subject in subjects.toml")
    if arguments.jobs < 1:
        parser.error(f"--jobs is {arguments.jobs}, expected at least 1")
    return arguments


def install_environment(name: str) -> None:
    directory, uv = INTEROP / "environments" / name, ROOT / ".venv/bin/uv"
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--no-project"], cwd=directory, check=True)
    sync_options = ["--quiet", "--compile-bytecode", "--python=.venv", "--only-binary=:all:"]
    subprocess.run([uv, "pip", "sync", *sync_options, "requirements.txt"], cwd=directory, check=True)


def list_gated_rules(command: str, subject: Subject) -> list[str]:
    listing = subprocess.run([command, "rules"], check=True, capture_output=True, text=True).stdout
    rules = [line.split()[0] for line in listing.splitlines() if line.startswith(f"{subject.interface}/")]
    return [rule for rule in rules if rule.partition("/")[2] not in (*ADVISORY_RULES, *subject.ungated)]


def save_regressions(output_directory: Path, known_failures: Path, regression_directory: Path) -> None:
    """Copy the smallest counterexample of each rule in known_failures that has none in regression_directory."""
    for line in known_failures.read_text().splitlines():
        if words := line.partition("#")[0].split():
            pattern = f"{words[-1].replace('/', '-')}-*.json"
            counterexamples = list(output_directory.glob(pattern))
            if counterexamples and not any(regression_directory.glob(pattern)):
                regression_directory.mkdir(parents=True, exist_ok=True)
                min(counterexamples, key=lambda path: path.stat().st_size).copy_into(regression_directory)


def check_subject(command: str, subject: Subject, arguments: argparse.Namespace) -> int:
    """Run the suite on subject, print one line or the report of a failed gate, and return the exit code."""
    output_directory = arguments.out / subject.name
    shutil.rmtree(output_directory, ignore_errors=True)  # the command would replay an earlier run's counterexamples
    output_directory.mkdir(parents=True)
    known_failures = INTEROP / "known-failures" / f"{subject.name}.txt"
    regression_directory = INTEROP / "counterexamples" / subject.name
    flags = {
        "interface": subject.interface,
        "module": INTEROP / "stores" / subject.name,
        "interpreter": shlex.quote(subject.interpreter),
        "seed": arguments.seed,
        "known-failures": known_failures,
        "update-known-failures": arguments.update,
        "out": output_directory,
        "json": output_directory / "report.json",
    }
    if not arguments.all_rules:
        flags["run"] = f"^({'|'.join(list_gated_rules(command, subject))})$"
        if regression_directory.is_dir():
            flags["regressions"] = regression_directory
    start_time, report_path = time.monotonic(), output_directory / "report.txt"
    with report_path.open("w") as report:
        argv = [command, "check", *(f"--{name}={value}" for name, value in flags.items())]
        exit_code = subprocess.run(argv, stdout=report, stderr=report, check=False).returncode
    if arguments.update and exit_code == 0:
        save_regressions(output_directory, known_failures, regression_directory)
    result = RESULT_BY_EXIT_CODE.get(exit_code, "NO VERDICT")
    details = report_path.read_text() if exit_code else ""
    print(f"{details}{result:10} {subject.name:40} {time.monotonic() - start_time:4.0f} s", flush=True)
    return exit_code


def main() -> int:
    tables = tomllib.loads((INTEROP / "subjects.toml").read_text())
    subjects = [Subject(name, **table) for name, table in tables.items()]
    arguments = parse_arguments(subjects)
    subjects = [subject for subject in subjects if any(map(subject.matches, arguments.patterns))]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that the servers stop
    os.environ.update(TELEMETRY_OFF)
    for name in sorted({subject.environment for subject in subjects if subject.environment}):
        install_environment(name)
    with contextlib.ExitStack() as stack:
        for name in sorted({subject.server for subject in subjects if subject.server}):
            os.environ[f"{name.upper()}_URL"] = stack.enter_context(run_server(name))
        if arguments.shell:
            return subprocess.run(arguments.shell, shell=True, check=False).returncode
        command = f"{stack.enter_context(tempfile.TemporaryDirectory())}/agentconform"
        subprocess.run(["go", "build", "-o", command, "./cmd/agentconform"], cwd=ROOT, check=True)
        executor = ThreadPoolExecutor(arguments.jobs)
        stack.callback(executor.shutdown, cancel_futures=True)
        exit_codes = set(executor.map(lambda subject: check_subject(command, subject, arguments), subjects))
    return 1 if 1 in exit_codes else 0 if exit_codes == {0} else 2


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ServerError, subprocess.CalledProcessError) as error:
        print(f"interop/check: {error}", file=sys.stderr)
        sys.exit(2)
