"""Temporary database servers on loopback. Each run_* function yields the server's URL."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psycopg
import pymongo
import redis

CONDA_DIRECTORY = Path(__file__).resolve().parent / "environments" / "conda"
# langgraph-checkpoint-mysql does not support MySQL 9.6 or later.
CONDA_PACKAGES = {"mongod": "mongodb=8.3", "mysqld": "mysql-server=9.5", "redis-server": "redis-server=8.8"}
HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 120
# PostgreSQL refuses to run as root.
POSTGRES_USER = "nobody" if os.geteuid() == 0 else None


class ServerError(Exception):
    """A server is not installed, or does not start."""


def install_conda_program(name: str) -> Path:
    """Install the program from conda-forge if it is missing, and return its path."""
    prefix = CONDA_DIRECTORY / name
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            raise ServerError(f"micromamba is not on PATH, and is needed to install {CONDA_PACKAGES[name]}")
        command = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix", str(prefix)]
        subprocess.run([*command, CONDA_PACKAGES[name]], check=True)
    return prefix / "bin" / name


def find_free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def run_process(
    command: list[str | Path], connect: Callable[[], object], user: str | None = None, stop_signal: int = signal.SIGKILL
) -> Iterator[None]:
    """Run command for the duration of the context, which is entered once connect raises no error."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, user=user, cwd="/") as process,
    ):
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while True:
                try:
                    connect()
                    break
                except (OSError, psycopg.Error, pymongo.errors.PyMongoError, redis.RedisError) as error:
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise ServerError(f"{command[0]} did not start: {error}\n{log.read()[-4000:]}") from error
                    time.sleep(0.2)
            yield
        finally:
            process.send_signal(stop_signal)


@contextlib.contextmanager
def run_postgres(data_directory: str, port: int) -> Iterator[str]:
    installations = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installations:
        raise ServerError("/usr/lib/postgresql/*/bin/initdb is missing: install Debian's package postgresql")
    initdb = max(installations, key=lambda path: float(path.parts[-3]))
    if POSTGRES_USER:
        shutil.chown(data_directory, POSTGRES_USER)
    options = ["--username=postgres", "--auth=trust", "--locale=C.UTF-8", "--no-sync"]
    subprocess.run([initdb, *options, data_directory], check=True, stdout=subprocess.DEVNULL, user=POSTGRES_USER, cwd="/")
    url = f"postgresql://postgres@{HOST}:{port}"
    # The suite kills clients and never the server, so the server needs no durability.
    settings = ["--fsync=off", "--full_page_writes=off", "--max_connections=500", "--unix_socket_directories="]
    command: list[str | Path] = [initdb.with_name("postgres"), "-D", data_directory, "-h", HOST, f"--port={port}", *settings]
    with run_process(command, lambda: psycopg.connect(url).close(), POSTGRES_USER, signal.SIGQUIT):
        yield url


@contextlib.contextmanager
def run_redis(data_directory: str, port: int) -> Iterator[str]:
    url = f"redis://{HOST}:{port}"
    options = ["--bind", HOST, "--port", str(port), "--dir", data_directory, "--save", ""]
    with redis.Redis.from_url(url) as client, run_process([install_conda_program("redis-server"), *options], client.ping):
        yield url


@contextlib.contextmanager
def run_mongodb(data_directory: str, port: int) -> Iterator[str]:
    """Run a replica set of one member, since a standalone server has no transactions."""
    url = f"mongodb://{HOST}:{port}/?directConnection=true"
    options = ["--bind_ip", HOST, "--port", str(port), "--dbpath", data_directory, "--replSet", "interop", "--nounixsocket"]
    client: pymongo.MongoClient[dict[str, object]] = pymongo.MongoClient(url, serverSelectionTimeoutMS=500)

    def initiate_replica_set() -> None:
        with contextlib.suppress(pymongo.errors.OperationFailure):  # an earlier attempt has initiated it
            client.admin.command("replSetInitiate", {"_id": "interop", "members": [{"_id": 0, "host": f"{HOST}:{port}"}]})
        client.interop.readiness.insert_one({})

    with run_process([install_conda_program("mongod"), *options], initiate_replica_set), client:
        yield url


@contextlib.contextmanager
def run_mysql(data_directory: str, port: int) -> Iterator[str]:
    command: list[str | Path] = [install_conda_program("mysqld"), "--no-defaults", f"--datadir={data_directory}"]
    if os.geteuid() == 0:
        command.append("--user=root")
    subprocess.run([*command, "--initialize-insecure"], check=True, stderr=subprocess.DEVNULL)
    command += [f"--bind-address={HOST}", f"--port={port}", f"--socket={data_directory}/socket", "--mysqlx=off"]
    command += ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=off"]
    command.append("--collation-server=utf8mb4_0900_ai_ci")  # MySQL's default, which conda-forge's build changes
    with run_process(command, lambda: socket.create_connection((HOST, port)).close()):
        yield f"mysql://root@{HOST}:{port}"


SERVERS = {"mongodb": run_mongodb, "mysql": run_mysql, "postgres": run_postgres, "redis": run_redis}


@contextlib.contextmanager
def run_server(name: str) -> Iterator[str]:
    """Run the server with that key in SERVERS, on a new data directory and a free port."""
    with tempfile.TemporaryDirectory(prefix=f"interop-{name}-") as directory, SERVERS[name](directory, find_free_port()) as url:
        yield url
