// Session services with one bug each, described in variants.json. AGENTCONFORM_VARIANT selects one.

import { setTimeout } from "node:timers/promises";

import { StaleSessionError } from "@google/adk";

import { filterState, getKey, schema, SqliteService } from "./sqlite_service.mjs";

/**
 * @import { Event } from "@google/adk"
 * @import { Key } from "./sqlite_service.mjs"
 */

const simulateRoundTrip = () => setTimeout(1);

/**
 * @param {unknown} value
 * @returns {value is object}
 */
const isObject = (value) => value instanceof Object && !Array.isArray(value);

class CreateOverwrites extends SqliteService {
  /** @type {SqliteService["insertSession"]} */
  insertSession(key) {
    this.database.prepare("DELETE FROM sessions WHERE session = ?").run(this.encodeNames(key));
    return super.insertSession(key);
  }
}

class ListIgnoresUser extends SqliteService {
  /** @type {SqliteService["selectSessions"]} */
  selectSessions(appName) {
    return super.selectSessions(appName);
  }
}

class ListOrderReversed extends SqliteService {
  /** @type {SqliteService["listSessions"]} */
  async listSessions(request) {
    return super.listSessions({ ...request, order: request.order && (request.order === "asc" ? "desc" : "asc") });
  }
}

class ZeroBasedPages extends SqliteService {
  /** @type {SqliteService["listSessions"]} */
  async listSessions(request) {
    const { page, limit } = request;
    if (page === undefined || limit === undefined) return super.listSessions(request);
    return { ...(await super.listSessions({ ...request, page: page + 1 })), page };
  }
}

class ColonJoinedNames extends SqliteService {
  /** @type {SqliteService["encodeNames"]} */
  encodeNames(names) {
    return `${names.length}:${JSON.stringify(names.join(":"))}`;
  }
}

class LowercasedNames extends SqliteService {
  /** @type {SqliteService["encodeNames"]} */
  encodeNames(names) {
    return super.encodeNames(names.map((name) => name.toLowerCase()));
  }
}

class StrippedNul extends SqliteService {
  /** @type {SqliteService["writeEntry"]} */
  writeEntry(key, name, value) {
    super.writeEntry(key, name, typeof value === "string" ? value.replaceAll("\0", "") : value);
  }
}

class FixedEventColumns extends SqliteService {
  /** @type {SqliteService["encodeEvent"]} */
  encodeEvent({ id, invocationId, author, timestamp, content, actions }) {
    return super.encodeEvent(/** @type {Event} */ ({ id, invocationId, author, timestamp, content, actions }));
  }
}

class DeleteKeepsEvents extends SqliteService {
  deleteEvents() {}
}

class DeleteRemovesUserState extends SqliteService {
  /** @type {SqliteService["deleteState"]} */
  deleteState(key, prefix) {
    super.deleteState(key, prefix);
    super.deleteState(key, "user:");
  }
}

class UserStateAcrossApps extends SqliteService {
  /** @type {SqliteService["encodeOwner"]} */
  encodeOwner([appName, userId, sessionId], name) {
    return super.encodeOwner([name.startsWith("user:") ? "" : appName, userId, sessionId], name);
  }
}

class TempStateStored extends SqliteService {
  /** @type {SqliteService["writeState"]} */
  writeState(key, delta) {
    for (const [name, value] of Object.entries(delta)) this.writeEntry(key, name, value);
  }
}

class MergedObjects extends SqliteService {
  /** @type {SqliteService["writeEntry"]} */
  writeEntry(key, name, value) {
    const stored = this.readState(key)[name];
    super.writeEntry(key, name, isObject(stored) && isObject(value) ? { ...stored, ...value } : value);
  }
}

class NullDeletesKey extends SqliteService {
  /** @type {SqliteService["readState"]} */
  readState(key) {
    return filterState(super.readState(key), (_, value) => value !== null);
  }
}

class RecentKeepsOldest extends SqliteService {
  /** @type {SqliteService["selectEvents"]} */
  selectEvents(key, { afterTimestamp, numRecentEvents }) {
    return super.selectEvents(key, { afterTimestamp }).slice(0, numRecentEvents);
  }
}

class EventsOrderedById extends SqliteService {
  newestEventsFirst = "id DESC";
}

class AfterTimestampInSeconds extends SqliteService {
  /** @type {SqliteService["selectEvents"]} */
  selectEvents(key, config) {
    return super.selectEvents(key, { ...config, afterTimestamp: config.afterTimestamp && config.afterTimestamp / 1000 });
  }
}

class NoStaleCheck extends SqliteService {
  isStale() {
    return false;
  }
}

class StaleEventStored extends SqliteService {
  /** @type {SqliteService["storeEvent"]} */
  async storeEvent(session, event) {
    try {
      return await super.storeEvent(session, event);
    } catch (error) {
      if (error instanceof StaleSessionError) this.insertEvent(getKey(session), event);
      throw error;
    }
  }
}

class TimestampAsRevision extends SqliteService {
  /** @type {SqliteService["isStale"]} */
  isStale(session, stored) {
    return session.lastUpdateTime < stored.lastUpdateTime;
  }
}

class PartialEventStored extends SqliteService {
  /** @type {SqliteService["appendEvent"]} */
  async appendEvent({ session, event }) {
    if (event.partial) this.insertEvent(getKey(session), event);
    return super.appendEvent({ session, event });
  }
}

class AppStateReadModifyWrite extends SqliteService {
  /** @type {SqliteService["storeEvent"]} */
  async storeEvent(session, event) {
    const key = getKey(session);
    const appState = filterState(this.readState(key), (name) => name.startsWith("app:"));
    await simulateRoundTrip();
    return this.runTransaction(() => {
      const revision = this.advanceRevision(session, event.timestamp);
      this.insertEvent(key, event);
      this.deleteState(key, "app:");
      this.writeState(key, { ...appState, ...event.actions.stateDelta });
      return revision;
    });
  }
}

class SharedCacheMemory extends SqliteService {
  /** @type {SqliteService["connect"]} */
  connect(path) {
    return super.connect(`file:${path}?mode=memory&cache=shared`);
  }
}

class WriteBehind extends SqliteService {
  /** @type {Map<string, [Key, Event][]>} */
  static buffers = new Map();

  get buffer() {
    return WriteBehind.buffers.getOrInsert(this.location, []);
  }

  /** @type {SqliteService["insertEvent"]} */
  insertEvent(key, event) {
    this.buffer.push([key, event]);
  }

  /** @type {SqliteService["runTransaction"]} */
  runTransaction(body, mode) {
    this.flushBuffer();
    return super.runTransaction(body, mode);
  }

  close() {
    this.flushBuffer();
    super.close();
  }

  flushBuffer() {
    for (const [key, event] of this.buffer.splice(0)) super.insertEvent(key, event);
  }
}

class SeparateStateCommit extends SqliteService {
  /** @type {SqliteService["storeEvent"]} */
  async storeEvent(session, event) {
    const revision = this.runTransaction(() => {
      this.insertEvent(getKey(session), event);
      return this.advanceRevision(session, event.timestamp);
    });
    await simulateRoundTrip();
    this.runTransaction(() => this.writeState(getKey(session), event.actions.stateDelta));
    return revision;
  }
}

class CheckThenCreateSchema extends SqliteService {
  createSchema() {
    if (this.database.prepare("SELECT 1 FROM sqlite_schema").get()) return;
    this.runTransaction(() => this.database.exec(schema.replaceAll(" IF NOT EXISTS", "")));
  }
}

class LimitAfterLoading extends SqliteService {
  /** @type {SqliteService["selectEvents"]} */
  selectEvents(key, { afterTimestamp, numRecentEvents = Infinity }) {
    const events = super.selectEvents(key, { afterTimestamp });
    return events.slice(Math.max(events.length - numRecentEvents, 0));
  }
}

/** @type {Record<string, typeof SqliteService>} */
const mutants = {
  "": SqliteService,
  "create-overwrites": CreateOverwrites,
  "list-ignores-user": ListIgnoresUser,
  "list-order-reversed": ListOrderReversed,
  "zero-based-pages": ZeroBasedPages,
  "colon-joined-names": ColonJoinedNames,
  "lowercased-names": LowercasedNames,
  "stripped-nul": StrippedNul,
  "fixed-event-columns": FixedEventColumns,
  "delete-keeps-events": DeleteKeepsEvents,
  "delete-removes-user-state": DeleteRemovesUserState,
  "user-state-across-apps": UserStateAcrossApps,
  "temp-state-stored": TempStateStored,
  "merged-objects": MergedObjects,
  "null-deletes-key": NullDeletesKey,
  "recent-keeps-oldest": RecentKeepsOldest,
  "events-ordered-by-id": EventsOrderedById,
  "after-timestamp-in-seconds": AfterTimestampInSeconds,
  "no-stale-check": NoStaleCheck,
  "stale-event-stored": StaleEventStored,
  "timestamp-as-revision": TimestampAsRevision,
  "partial-event-stored": PartialEventStored,
  "app-state-read-modify-write": AppStateReadModifyWrite,
  "shared-cache-memory": SharedCacheMemory,
  "write-behind": WriteBehind,
  "separate-state-commit": SeparateStateCommit,
  "check-then-create-schema": CheckThenCreateSchema,
  "limit-after-loading": LimitAfterLoading,
};
const Service = mutants[process.env.AGENTCONFORM_VARIANT ?? ""];

/** @param {string} location */
export const createStore = (location) => new Service(location);

/** @param {SqliteService} store */
export const closeStore = (store) => store.close();
