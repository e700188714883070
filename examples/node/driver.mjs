// A driver on better-sqlite3. Check it with: agentconform check --exec "node driver.mjs"
import { join } from "node:path";
import Database from "better-sqlite3";
import { Refusal, serve } from "./serve.mjs";

/**
 * @typedef {{handle: number, conversation: string}} Target
 * @typedef {{log: string, from: number, to: number}} Trim
 * @typedef {{log: string, position: number, data: string}} Entry
 * @typedef {{id: string, active: boolean, data: string}} Run
 * @typedef {{key: string, data: string}} Admission
 * @typedef {{expected: number, purge: boolean, trims: Trim[], entries: Entry[], runs: Run[], admissions: Admission[]}} Change
 * @typedef {{id: string, active: number, data: Buffer}} RunRow
 */

// If the tables and the index exist, the statements take no write lock.
const schema = `
  CREATE TABLE IF NOT EXISTS heads (conversation TEXT PRIMARY KEY, version INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS entries (conversation TEXT, log TEXT, position INTEGER, data BLOB NOT NULL, PRIMARY KEY (conversation, log, position));
  CREATE TABLE IF NOT EXISTS runs (conversation TEXT, id TEXT, active INTEGER, data BLOB NOT NULL, PRIMARY KEY (conversation, id));
  CREATE TABLE IF NOT EXISTS admissions (conversation TEXT, key TEXT, data BLOB NOT NULL, PRIMARY KEY (conversation, key));
  CREATE INDEX IF NOT EXISTS active_runs ON runs (conversation, id) WHERE active = 1`;

// A page ends early at this size, so that its line stays within the protocol's limit.
const pageBytes = 16 << 20;

/** Handles and locks are both connections. @type {Map<number, Database.Database>} */
const connections = new Map();
let lastID = 0;

/** @type {WeakMap<Database.Database, Map<string, Database.Statement>>} */
const statements = new WeakMap();

/** @type {(db: Database.Database, sql: string) => Database.Statement} */
const getStatement = (db, sql) => statements.getOrInsertComputed(db, () => new Map()).getOrInsertComputed(sql, () => db.prepare(sql));

/** @type {<T>(work: () => T) => T} */
function translateBusyError(work) {
  try {
    return work();
  } catch (error) {
    throw error instanceof Database.SqliteError && error.code.startsWith("SQLITE_BUSY") ? new Refusal("busy") : error;
  }
}

/** @type {(location: string, setup: string) => number} */
function connect(location, setup) {
  const db = new Database(join(location, "store.db"), { timeout: 0 }); // never wait for a lock
  try {
    translateBusyError(() => db.exec(setup));
  } catch (error) {
    db.close();
    throw error;
  }
  connections.set(++lastID, db);
  return lastID;
}

/** @param {number} id */
function disconnect(id) {
  connections.get(id)?.close();
  connections.delete(id);
}

/**
 * Makes a method that runs in one transaction, which is rolled back if it throws.
 * db.transaction would build its wrappers anew for every call.
 * @template {{handle: number}} Params
 * @param {"deferred" | "immediate"} mode "immediate" takes the write lock first
 * @param {(db: Database.Database, params: Params) => object | void} work
 * @returns {(params: Params) => object | void}
 */
function wrapInTransaction(mode, work) {
  return (params) => {
    const db = connections.get(params.handle);
    if (!db) throw new Refusal("closed");
    try {
      return translateBusyError(() => {
        getStatement(db, `BEGIN ${mode}`).run();
        const result = work(db, params);
        getStatement(db, "COMMIT").run();
        return result;
      });
    } finally {
      if (db.inTransaction) db.exec("ROLLBACK");
    }
  };
}

/** @type {(db: Database.Database, conversation: string) => number} */
function readVersion(db, conversation) {
  return Number(getStatement(db, "SELECT version FROM heads WHERE conversation = ?").pluck().get(conversation) ?? 0);
}

/** @type {(row: RunRow) => Run} */
const toRun = ({ id, active, data }) => ({ id, active: active === 1, data: data.toString("base64") });

/** @type {(db: Database.Database, change: Target & Change) => void} */
function commitChange(db, { conversation, expected, purge, trims, entries, runs, admissions }) {
  const actual = readVersion(db, conversation);
  if (actual !== expected) throw new Refusal("conflict", actual);
  /** @type {(sql: string, rows: unknown[][]) => void} */
  const write = (sql, rows) => rows.forEach((row) => getStatement(db, sql).run(conversation, ...row));
  write("REPLACE INTO heads VALUES (?, ?)", [[actual + 1]]);
  if (purge) for (const table of ["entries", "runs", "admissions"]) write(`DELETE FROM ${table} WHERE conversation = ?`, [[]]);
  write("DELETE FROM entries WHERE conversation = ? AND log = ? AND position BETWEEN ? AND ?", trims.map((t) => [t.log, t.from, t.to]));
  write("REPLACE INTO entries VALUES (?, ?, ?, ?)", entries.map((e) => [e.log, e.position, Buffer.from(e.data, "base64")]));
  write("REPLACE INTO runs VALUES (?, ?, ?, ?)", runs.map((r) => [r.id, Number(r.active), Buffer.from(r.data, "base64")]));
  write("REPLACE INTO admissions VALUES (?, ?, ?)", admissions.map((a) => [a.key, Buffer.from(a.data, "base64")]));
}

/** @type {(db: Database.Database, params: Target) => {version: number, active: Run[]}} */
function readHead(db, { conversation }) {
  const query = getStatement(db, "SELECT id, active, data FROM runs INDEXED BY active_runs WHERE conversation = ? AND active = 1");
  return { version: readVersion(db, conversation), active: /** @type {RunRow[]} */ (query.all(conversation)).map(toRun) };
}

/** @type {(db: Database.Database, params: Target & {id: string}) => Run} */
function readRun(db, { conversation, id }) {
  const row = getStatement(db, "SELECT id, active, data FROM runs WHERE conversation = ? AND id = ?").get(conversation, id);
  if (!row) throw new Refusal("not_found");
  return toRun(/** @type {RunRow} */ (row));
}

/** @type {(db: Database.Database, params: Target & {key: string}) => Admission} */
function readAdmission(db, { conversation, key }) {
  const data = getStatement(db, "SELECT data FROM admissions WHERE conversation = ? AND key = ?").pluck().get(conversation, key);
  if (!data) throw new Refusal("not_found");
  return { key, data: /** @type {Buffer} */ (data).toString("base64") };
}

/** @type {(db: Database.Database, params: Target & {log: string, after: number, limit: number}) => {entries: Entry[]}} */
function readEntries(db, { conversation, log, after, limit }) {
  const query = getStatement(db, "SELECT position, data FROM entries WHERE conversation = ? AND log = ? AND position > ? ORDER BY position LIMIT ?");
  const entries = [];
  let bytes = 0;
  for (const row of query.iterate(conversation, log, after, limit)) {
    const { position, data } = /** @type {{position: number, data: Buffer}} */ (row);
    entries.push({ log, position, data: data.toString("base64") });
    bytes += data.length;
    if (bytes >= pageBytes) break;
  }
  return { entries };
}

/**
 * The cursor is the last key of a page: an offset would skip runs when others end.
 * @type {(db: Database.Database, params: {handle: number, cursor: string, limit: number}) => {runs: unknown[], cursor: string}}
 */
function listRecoverable(db, { cursor, limit }) {
  const after = cursor ? JSON.parse(cursor) : { conversation: "", id: "" };
  const runs = getStatement(db, "SELECT conversation, id FROM runs WHERE active = 1 AND (conversation, id) > (?, ?) ORDER BY conversation, id LIMIT ?")
    .all(after.conversation, after.id, limit);
  return { runs, cursor: runs.length === limit ? JSON.stringify(runs.at(-1)) : "" };
}

await serve({
  hello: () => ({ protocol: 1, name: "better-sqlite3" }),
  open: (/** @type {{location: string}} */ { location }) => ({
    handle: connect(location, `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN; ${schema}; COMMIT`),
  }),
  close: (/** @type {{handle: number}} */ { handle }) => disconnect(handle),
  commit: wrapInTransaction("immediate", commitChange),
  head: wrapInTransaction("deferred", readHead),
  run: wrapInTransaction("deferred", readRun),
  admission: wrapInTransaction("deferred", readAdmission),
  read: wrapInTransaction("deferred", readEntries),
  recoverable: wrapInTransaction("deferred", listRecoverable),
  lock: (/** @type {{location: string}} */ { location }) => ({ lock: connect(location, "BEGIN IMMEDIATE") }),
  unlock: (/** @type {{lock: number}} */ { lock }) => disconnect(lock),
});
