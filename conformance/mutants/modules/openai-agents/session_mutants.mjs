// Sessions with one bug each, described in variants.json. AGENTCONFORM_VARIANT selects one.

import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

import { schema, SqliteSession } from "./sqlite_session.mjs";

/** @import { Item } from "./sqlite_session.mjs" */

const simulateRoundTrip = () => setTimeout(1);

class CachedHistory extends SqliteSession {
  /** @param {number} [limit] */
  async getItems(limit) {
    return limit === undefined ? (this.history ??= await super.getItems()) : super.getItems(limit);
  }

  /**
   * @template T
   * @param {() => T} body
   */
  runTransaction(body, mode = "IMMEDIATE") {
    /** @type {Item[] | undefined} */
    this.history = mode === "IMMEDIATE" ? undefined : this.history;
    return super.runTransaction(body, mode);
  }
}

class DeduplicatedItems extends SqliteSession {
  /** @param {Item[]} items */
  insertItems(items) {
    const stored = this.selectItems();
    super.insertItems(items.filter((item) => !stored.some((other) => isDeepStrictEqual(item, other))));
  }
}

class OperationIdIgnored extends SqliteSession {
  recordOperation() {
    return true;
  }
}

class SuffixUnverified extends SqliteSession {
  verifySuffix() {}
}

class LowercasedId extends SqliteSession {
  /** @param {string} sessionId */
  encodeId(sessionId) {
    return super.encodeId(sessionId.toLowerCase());
  }
}

class SanitizedId extends SqliteSession {
  /** @param {string} sessionId */
  encodeId(sessionId) {
    return sessionId.replace(/[^\w-]/g, "_");
  }
}

class TruncatedId extends SqliteSession {
  /** @param {string} sessionId */
  encodeId(sessionId) {
    return super.encodeId(sessionId.slice(0, 255));
  }
}

class DroppedNulls extends SqliteSession {
  /** @param {Item} item */
  encodeItem(item) {
    return JSON.stringify(item, (_, value) => value ?? undefined);
  }
}

class ReplacedSurrogates extends SqliteSession {
  /** @param {Item} item */
  encodeItem(item) {
    return JSON.stringify(item, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  }
}

class ClearByPrefix extends SqliteSession {
  deleteItems() {
    this.database.prepare("DELETE FROM items WHERE instr(session, ?) = 1").run(this.key);
  }
}

class ClearFirstPage extends SqliteSession {
  deleteItems() {
    this.database.prepare("DELETE FROM items WHERE position IN (SELECT position FROM items WHERE session = ? LIMIT 100)").run(this.key);
  }
}

class ReadModifyWrite extends SqliteSession {
  /** @param {Item[]} items */
  async addItems(items) {
    const history = this.selectItems();
    await simulateRoundTrip();
    this.runTransaction(() => {
      this.deleteItems();
      this.insertItems([...history, ...items]);
    });
  }
}

class SharedCacheMemory extends SqliteSession {
  /** @param {string} path */
  connect(path) {
    return super.connect(`file:${path}?mode=memory&cache=shared`);
  }
}

class WriteBehind extends SqliteSession {
  /** @type {Map<string, Item[]>} */
  static buffers = new Map();

  get buffer() {
    return WriteBehind.buffers.getOrInsert(`${this.location}\0${this.key}`, []);
  }

  /** @param {Item[]} items */
  async addItems(items) {
    this.buffer.push(...items);
  }

  /**
   * @template T
   * @param {() => T} body
   */
  runTransaction(body, mode = "IMMEDIATE") {
    this.flushBuffer();
    return super.runTransaction(body, mode);
  }

  close() {
    this.flushBuffer();
    super.close();
  }

  flushBuffer() {
    if (this.buffer.length > 0) super.runTransaction(() => this.insertItems(this.buffer.splice(0)));
  }
}

class CommitPerItem extends SqliteSession {
  /** @param {Item[]} items */
  async addItems(items) {
    for (const item of items) {
      await super.addItems([item]);
      await simulateRoundTrip();
    }
  }
}

class CheckThenCreateSchema extends SqliteSession {
  createSchema() {
    if (this.database.prepare("SELECT 1 FROM sqlite_schema").get()) return;
    this.runTransaction(() => this.database.exec(schema.replaceAll(" IF NOT EXISTS", "")));
  }
}

class LimitAfterLoading extends SqliteSession {
  selectItems(limit = -1) {
    const items = super.selectItems();
    return limit < 0 ? items : items.slice(Math.max(items.length - limit, 0));
  }
}

class ZeroLimitIgnored extends SqliteSession {
  /** @param {number} [limit] */
  async getItems(limit) {
    return super.getItems(limit || undefined);
  }
}

class LimitKeepsOldest extends SqliteSession {
  async getItems(limit = -1) {
    return (await super.getItems()).slice(0, limit < 0 ? undefined : limit);
  }
}

class LimitNewestFirst extends SqliteSession {
  async getItems(limit = -1) {
    const items = await super.getItems(limit);
    return limit < 0 ? items : items.reverse();
  }
}

class DefaultPageSize extends SqliteSession {
  selectItems(limit = 100) {
    return super.selectItems(limit);
  }
}

class PopByValue extends SqliteSession {
  deleteNewestItem() {
    for (const item of this.selectItems(1)) {
      this.database.prepare("DELETE FROM items WHERE session = ? AND data = ?").run(this.key, this.encodeItem(item));
    }
  }
}

class SelectThenDelete extends SqliteSession {
  async popItem() {
    const item = this.selectItems(1).at(0);
    await simulateRoundTrip();
    this.deleteNewestItem();
    return item;
  }
}

/** @type {Record<string, typeof SqliteSession>} */
const mutants = {
  "": SqliteSession,
  "cached-history": CachedHistory,
  "deduplicated-items": DeduplicatedItems,
  "operation-id-ignored": OperationIdIgnored,
  "suffix-unverified": SuffixUnverified,
  "lowercased-id": LowercasedId,
  "sanitized-id": SanitizedId,
  "truncated-id": TruncatedId,
  "dropped-nulls": DroppedNulls,
  "replaced-surrogates": ReplacedSurrogates,
  "clear-by-prefix": ClearByPrefix,
  "clear-first-page": ClearFirstPage,
  "read-modify-write": ReadModifyWrite,
  "shared-cache-memory": SharedCacheMemory,
  "write-behind": WriteBehind,
  "commit-per-item": CommitPerItem,
  "check-then-create-schema": CheckThenCreateSchema,
  "limit-after-loading": LimitAfterLoading,
  "zero-limit-ignored": ZeroLimitIgnored,
  "limit-keeps-oldest": LimitKeepsOldest,
  "limit-newest-first": LimitNewestFirst,
  "default-page-size": DefaultPageSize,
  "pop-by-value": PopByValue,
  "select-then-delete": SelectThenDelete,
};
const Session = mutants[process.env.AGENTCONFORM_VARIANT ?? ""];

/** @type {(location: string, sessionId: string) => SqliteSession} */
export const createStore = (location, sessionId) => new Session(location, sessionId);

/** @param {SqliteSession} store */
export const closeStore = (store) => store.close();
