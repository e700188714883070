// A correct ADK session service on SQLite. The variants override its small methods.

import { randomUUID } from "node:crypto";
import { DatabaseSync } from "node:sqlite";

import { AlreadyExistsError, BaseSessionService, SessionNotFoundError, StaleSessionError } from "@google/adk";

/**
 * @import { AppendEventRequest, CreateSessionRequest, DeleteSessionRequest, Event, GetSessionConfig } from "@google/adk"
 * @import { GetSessionRequest, ListSessionsRequest, Session } from "@google/adk"
 * @typedef {[appName: string, userId: string, sessionId: string]} Key
 * @typedef {Record<string, unknown>} State
 */

export const schema = `
  CREATE TABLE IF NOT EXISTS sessions (session TEXT PRIMARY KEY, app, user, key, revision, update_time);
  CREATE INDEX IF NOT EXISTS sessions_by_user ON sessions (app, user);
  CREATE TABLE IF NOT EXISTS events (position INTEGER PRIMARY KEY, session, id, timestamp, data, UNIQUE (session, id));
  CREATE INDEX IF NOT EXISTS events_by_session ON events (session, position);
  CREATE TABLE IF NOT EXISTS state (owner, name, value, PRIMARY KEY (owner, name));`;

/** @type {WeakMap<Session, unknown>} the stored revision that each session object reflects */
const revisions = new WeakMap();

/** @type {(session: Session) => Key} */
export const getKey = (session) => [session.appName, session.userId, session.id];

/** @type {(state: State, predicate: (name: string, value: unknown) => boolean) => State} */
export const filterState = (state, predicate) => Object.fromEntries(Object.entries(state).filter((entry) => predicate(...entry)));

/** @param {State} state */
const omitTempState = (state) => filterState(state, (name) => !name.startsWith("temp:"));

export class SqliteService extends BaseSessionService {
  newestEventsFirst = "position DESC";
  timestampOperator = ">=";

  /** @param {string} location */
  constructor(location) {
    super();
    this.location = location;
    this.database = this.connect(`${location}/db`);
    this.database.exec("PRAGMA synchronous = OFF"); // commits still survive SIGKILL
    this.createSchema();
  }

  /** @param {CreateSessionRequest} request */
  async createSession({ appName, userId, sessionId = "", state = {} }) {
    /** @type {Key} */
    const key = [appName, userId, this.normalizeId(sessionId) || randomUUID()];
    return this.runTransaction(() => {
      const session = this.insertSession(key);
      this.writeState(key, state);
      return Object.assign(session, { state: this.readState(key) });
    });
  }

  /** @param {GetSessionRequest} request */
  async getSession({ appName, userId, sessionId, config = {} }) {
    /** @type {Key} */
    const key = [appName, userId, this.normalizeId(sessionId)];
    return this.runTransaction(() => {
      const session = this.selectSession(key);
      return session && Object.assign(session, { state: this.readState(key), events: this.selectEvents(key, config) });
    }, "DEFERRED");
  }

  /** @param {ListSessionsRequest} request */
  async listSessions({ appName, userId, order, limit, offset = 0, page }) {
    const all = this.runTransaction(() => this.selectSessions(appName, userId), "DEFERRED");
    if (order) all.sort((a, b) => (a.lastUpdateTime - b.lastUpdateTime) * (order === "asc" ? 1 : -1));
    const totalItems = all.length;
    if (limit === undefined) {
      return { sessions: all.slice(offset), page: 1, limit: totalItems, totalItems, totalPages: Math.min(totalItems, 1) };
    }
    const start = page === undefined ? offset : (page - 1) * limit;
    return {
      sessions: all.slice(start, start + limit),
      page: page ?? (limit > 0 ? Math.floor(start / limit) + 1 : 1),
      limit,
      totalItems,
      totalPages: limit > 0 ? Math.ceil(totalItems / limit) : 0,
    };
  }

  /** @param {DeleteSessionRequest} request */
  async deleteSession({ appName, userId, sessionId }) {
    /** @type {Key} */
    const key = [appName, userId, this.normalizeId(sessionId)];
    this.runTransaction(() => {
      this.database.prepare("DELETE FROM sessions WHERE session = ?").run(this.encodeNames(key));
      this.deleteEvents(key);
      this.deleteState(key);
    });
  }

  /** @param {AppendEventRequest} request */
  async appendEvent({ session, event }) {
    if (event.partial) return event;
    revisions.set(session, await this.storeEvent(session, event));
    session.lastUpdateTime = event.timestamp;
    return super.appendEvent({ session, event });
  }

  close() {
    this.database.close();
  }

  /** @param {string} path */
  connect(path) {
    return new DatabaseSync(path, { timeout: 10_000 });
  }

  createSchema() {
    this.runTransaction(() => this.database.exec(schema));
  }

  /**
   * @template T
   * @param {() => T} body
   */
  runTransaction(body, mode = "IMMEDIATE") {
    this.database.exec(`BEGIN ${mode}`);
    try {
      const result = body();
      this.database.exec("COMMIT");
      return result;
    } finally {
      if (this.database.isTransaction) this.database.exec("ROLLBACK");
    }
  }

  /** @param {string} sessionId */
  normalizeId(sessionId) {
    return sessionId;
  }

  /**
   * Joins names unambiguously, and escapes NUL and lone surrogates.
   * @param {string[]} names
   */
  encodeNames(names) {
    return JSON.stringify(names);
  }

  /** @param {Key} key */
  insertSession(key) {
    const row = this.database
      .prepare("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?) RETURNING *")
      .get(this.encodeNames(key), this.encodeNames([key[0]]), this.encodeNames([key[1]]), JSON.stringify(key), randomUUID(), Date.now());
    if (!row) throw new AlreadyExistsError(`session ${key} already exists`);
    return this.decodeSession(row);
  }

  /** @param {Record<string, unknown>} row */
  decodeSession(row) {
    const [appName, userId, id] = JSON.parse(String(row.key));
    /** @type {Session} */
    const session = { appName, userId, id, state: {}, events: [], lastUpdateTime: Number(row.update_time) };
    revisions.set(session, row.revision);
    return session;
  }

  /** @param {Key} key */
  selectSession(key) {
    const row = this.database.prepare("SELECT * FROM sessions WHERE session = ?").get(this.encodeNames(key));
    return row && this.decodeSession(row);
  }

  /**
   * @param {string} appName
   * @param {string} [userId]
   */
  selectSessions(appName, userId) {
    return this.database
      .prepare("SELECT * FROM sessions WHERE app = ? AND user = coalesce(?, user)")
      .all(this.encodeNames([appName]), userId === undefined ? null : this.encodeNames([userId]))
      .map((row) => this.decodeSession(row));
  }

  /**
   * Stores event and its state delta, and returns the session's new revision.
   * @param {Session} session
   * @param {Event} event
   */
  async storeEvent(session, event) {
    return this.runTransaction(() => {
      const revision = this.advanceRevision(session, event.timestamp);
      this.insertEvent(getKey(session), event);
      this.writeState(getKey(session), event.actions.stateDelta);
      return revision;
    });
  }

  /**
   * @param {Session} session
   * @param {number} updateTime
   */
  advanceRevision(session, updateTime) {
    const key = getKey(session);
    const stored = this.selectSession(key);
    if (!stored) throw new SessionNotFoundError(`session ${key} does not exist`);
    if (this.isStale(session, stored)) throw new StaleSessionError(`session ${key} changed after it was read`);
    const revision = randomUUID();
    this.database.prepare("UPDATE sessions SET revision = ?, update_time = ? WHERE session = ?").run(revision, updateTime, this.encodeNames(key));
    return revision;
  }

  /**
   * @param {Session} session
   * @param {Session} stored
   */
  isStale(session, stored) {
    return revisions.get(session) !== revisions.get(stored);
  }

  /** @param {Event} event */
  encodeEvent(event) {
    return JSON.stringify({ ...event, actions: { ...event.actions, stateDelta: omitTempState(event.actions.stateDelta) } });
  }

  /**
   * @param {Key} key
   * @param {Event} event
   */
  insertEvent(key, event) {
    const sql = `INSERT INTO events (session, id, timestamp, data) VALUES (?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET timestamp = excluded.timestamp, data = excluded.data`;
    this.database.prepare(sql).run(this.encodeNames(key), event.id, event.timestamp, this.encodeEvent(event));
  }

  /**
   * @param {Key} key
   * @param {GetSessionConfig} config
   * @returns {Event[]}
   */
  selectEvents(key, { afterTimestamp = -Infinity, numRecentEvents = -1 }) {
    return this.database
      .prepare(`SELECT data FROM events WHERE session = ? AND timestamp ${this.timestampOperator} ? ORDER BY ${this.newestEventsFirst} LIMIT ?`)
      .all(this.encodeNames(key), afterTimestamp, numRecentEvents)
      .reverse()
      .map((row) => JSON.parse(String(row.data)));
  }

  /** @param {Key} key */
  deleteEvents(key) {
    this.database.prepare("DELETE FROM events WHERE session = ?").run(this.encodeNames(key));
  }

  /**
   * Returns the app, user or session that owns the state entry name.
   * @param {Key} key
   * @param {string} name
   */
  encodeOwner(key, name) {
    return this.encodeNames(key.slice(0, name.startsWith("app:") ? 1 : name.startsWith("user:") ? 2 : 3));
  }

  /**
   * @param {Key} key
   * @returns {State}
   */
  readState(key) {
    const owners = ["app:", "user:", ""].map((prefix) => this.encodeOwner(key, prefix));
    const rows = this.database.prepare("SELECT name, value FROM state WHERE owner IN (?, ?, ?)").all(...owners);
    return Object.fromEntries(rows.map((row) => [JSON.parse(String(row.name)), JSON.parse(String(row.value))]));
  }

  /**
   * @param {Key} key
   * @param {State} delta
   */
  writeState(key, delta) {
    for (const [name, value] of Object.entries(omitTempState(delta))) this.writeEntry(key, name, value);
  }

  /**
   * @param {Key} key
   * @param {string} name
   * @param {unknown} value
   */
  writeEntry(key, name, value) {
    this.database.prepare("INSERT OR REPLACE INTO state VALUES (?, ?, ?)").run(this.encodeOwner(key, name), JSON.stringify(name), JSON.stringify(value));
  }

  /** @param {Key} key */
  deleteState(key, prefix = "") {
    this.database.prepare("DELETE FROM state WHERE owner = ?").run(this.encodeOwner(key, prefix));
  }
}
