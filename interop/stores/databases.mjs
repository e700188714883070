// Maps a location to a database on the servers that interop/check starts.

import { hash } from "node:crypto";

import pg from "pg";

const DUPLICATE_DATABASE = "42P04";
const UNIQUE_VIOLATION = "23505";

/** @param {string} location */
export function getDatabaseName(location) {
  return `ac_${hash("sha256", location).slice(0, 24)}`;
}

/** @param {string} statement */
async function executePostgresStatement(statement) {
  const client = new pg.Client(`${process.env.POSTGRES_URL}/postgres`);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/**
 * Creates the database of location if it is missing, and returns its URL.
 * @param {string} location
 */
export async function createPostgresDatabase(location) {
  const name = getDatabaseName(location);
  await executePostgresStatement(`CREATE DATABASE ${name}`).catch((error) => {
    if (![DUPLICATE_DATABASE, UNIQUE_VIOLATION].includes(error.code)) throw error;
  });
  return `${process.env.POSTGRES_URL}/${name}`;
}

/** @param {string} location */
export async function dropPostgresDatabase(location) {
  await executePostgresStatement(`DROP DATABASE IF EXISTS ${getDatabaseName(location)}`);
}
