"""Maps a location to a database or key prefix on the servers that interop/check starts."""

import contextlib
import hashlib
import os


def get_database_name(location: str) -> str:
    return "ac_" + hashlib.sha256(location.encode()).hexdigest()[:24]


def create_postgres_database(location: str, scheme: str = "postgresql") -> str:
    """Create the database of location if it is missing, and return its URL."""
    import psycopg

    server_url, name = os.environ["POSTGRES_URL"], get_database_name(location)
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        with contextlib.suppress(psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation):
            connection.execute(f"CREATE DATABASE {name}")
    return f"{scheme}{server_url.removeprefix('postgresql')}/{name}"


def drop_postgres_database(location: str) -> None:
    import psycopg

    with psycopg.connect(f"{os.environ['POSTGRES_URL']}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {get_database_name(location)} WITH (FORCE)")


def execute_mysql_statement(statement: str) -> None:
    import pymysql
    from langgraph.checkpoint.mysql.pymysql import PyMySQLSaver

    with pymysql.connect(**PyMySQLSaver.parse_conn_string(os.environ["MYSQL_URL"])) as connection:
        connection.cursor().execute(statement)


def create_mysql_database(location: str) -> str:
    """Create the database of location if it is missing, and return its URL."""
    name = get_database_name(location)
    execute_mysql_statement(f"CREATE DATABASE IF NOT EXISTS {name}")
    return f"{os.environ['MYSQL_URL']}/{name}"


def drop_mysql_database(location: str) -> None:
    execute_mysql_statement(f"DROP DATABASE IF EXISTS {get_database_name(location)}")


def drop_mongodb_database(location: str) -> None:
    import pymongo

    client: pymongo.MongoClient[dict[str, object]]
    with pymongo.MongoClient(os.environ["MONGODB_URL"]) as client:
        client.drop_database(get_database_name(location))


def delete_redis_keys(location: str) -> None:
    import redis

    with redis.Redis.from_url(os.environ["REDIS_URL"]) as client:
        if keys := client.keys(f"{get_database_name(location)}*"):
            client.delete(*keys)
