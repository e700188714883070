// Conforming sessions, described in variants.json. AGENTCONFORM_VARIANT selects one.

import { SqliteSession } from "./sqlite_session.mjs";

class VolatileSession extends SqliteSession {
  connect() {
    return super.connect(":memory:");
  }

  /** @param {number} [limit] */
  selectItems(limit) {
    return super.selectItems(limit === undefined ? undefined : Math.max(limit, 0));
  }
}

class ExclusiveSession extends SqliteSession {
  /** @param {string} path */
  connect(path) {
    const database = super.connect(path);
    database.exec("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    return database;
  }

  /** @param {number} [limit] */
  selectItems(limit) {
    if (limit !== undefined && limit < 0) throw new RangeError(`limit must not be negative, got ${limit}`);
    return super.selectItems(limit);
  }
}

/** @type {Record<string, [typeof SqliteSession, string[]]>} */
const variants = {
  "no-bug": [SqliteSession, []],
  "volatile-memory": [VolatileSession, ["volatile"]],
  "exclusive-lock": [ExclusiveSession, ["exclusive"]],
};
const [Session, traits] = variants[process.env.AGENTCONFORM_VARIANT ?? ""];

export { traits };

/** @type {(location: string, sessionId: string) => SqliteSession} */
export const createStore = (location, sessionId) => new Session(location, sessionId);

/** @param {SqliteSession} store */
export const closeStore = (store) => store.close();
