// Conforming session services, described in variants.json. AGENTCONFORM_VARIANT selects one.

import { SessionNotFoundError } from "@google/adk";

import { getKey, SqliteService } from "./sqlite_service.mjs";

class VolatileService extends SqliteService {
  newestEventsFirst = "timestamp DESC, position DESC";

  /** @type {SqliteService["appendEvent"]} */
  async appendEvent(request) {
    try {
      return await super.appendEvent(request);
    } catch (error) {
      if (error instanceof SessionNotFoundError) return request.event;
      throw error;
    }
  }

  connect() {
    return super.connect(":memory:");
  }

  /** @type {SqliteService["normalizeId"]} */
  normalizeId(sessionId) {
    return sessionId.trim();
  }

  /** @type {SqliteService["selectSessions"]} */
  selectSessions(appName, userId) {
    return super.selectSessions(appName, userId).map((session) => Object.assign(session, { state: this.readState(getKey(session)) }));
  }

  /** @type {SqliteService["selectEvents"]} */
  selectEvents(key, config) {
    return super.selectEvents(key, { ...config, numRecentEvents: config.numRecentEvents || undefined });
  }

  isStale() {
    return false;
  }
}

/**
 * Rejects a value that contains NUL or a lone surrogate, as PostgreSQL does.
 * @param {unknown} value
 */
function validateText(value) {
  if (typeof value === "string" && (value.includes("\0") || !value.isWellFormed())) {
    throw new Error(`${JSON.stringify(value)} contains NUL or a lone surrogate`);
  }
  if (typeof value === "object" && value !== null) Object.entries(value).flat().forEach(validateText);
}

class ExclusiveService extends SqliteService {
  newestEventsFirst = "timestamp DESC, position"; // ties are in reverse order of appending
  timestampOperator = ">";

  /** @type {SqliteService["connect"]} */
  connect(path) {
    const database = super.connect(path);
    database.exec("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    return database;
  }

  /** @type {SqliteService["encodeNames"]} */
  encodeNames(names) {
    validateText(names);
    return super.encodeNames(names);
  }

  /** @type {SqliteService["insertSession"]} */
  insertSession(key) {
    if (key.some((name) => name.length > 191)) throw new Error(`${key} has a name longer than 191 characters`);
    return super.insertSession(key);
  }

  /** @type {SqliteService["writeEntry"]} */
  writeEntry(key, name, value) {
    validateText([name, value]);
    super.writeEntry(key, name, value);
  }
}

/** @type {Record<string, [typeof SqliteService, string[]]>} */
const variants = {
  "no-bug": [SqliteService, []],
  "volatile-memory": [VolatileService, ["volatile"]],
  "exclusive-lock": [ExclusiveService, ["exclusive"]],
};
const [Service, traits] = variants[process.env.AGENTCONFORM_VARIANT ?? ""];

export { traits };

/** @param {string} location */
export const createStore = (location) => new Service(location);

/** @param {SqliteService} store */
export const closeStore = (store) => store.close();
