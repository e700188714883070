// A correct OpenAI Agents Session on SQLite. The variants override its small methods.

import { DatabaseSync } from "node:sqlite";
import { isDeepStrictEqual } from "node:util";

/**
 * @typedef {Record<string, unknown>} Item
 * @typedef {{type: "append_items", items: Item[]} | {type: "replace_suffix", expectedSuffix: Item[], replacement: Item[]}} HistoryTransaction
 */

export const schema = `
  CREATE TABLE IF NOT EXISTS items (position INTEGER PRIMARY KEY, session TEXT, data TEXT);
  CREATE INDEX IF NOT EXISTS items_by_session ON items (session, position);
  CREATE TABLE IF NOT EXISTS operations (session TEXT, id TEXT, data TEXT, PRIMARY KEY (session, id));`;

/**
 * Compares the JSON forms of two values, in any key order.
 * @type {(a: unknown, b: unknown) => boolean}
 */
const areEqualAsJson = (a, b) => isDeepStrictEqual(JSON.parse(JSON.stringify(a)), JSON.parse(JSON.stringify(b)));

export class SqliteSession {
  /**
   * @param {string} location
   * @param {string} sessionId
   */
  constructor(location, sessionId) {
    this.location = location;
    this.sessionId = sessionId;
    this.key = this.encodeId(sessionId);
    this.database = this.connect(`${location}/db`);
    this.database.exec("PRAGMA synchronous = OFF"); // commits still survive SIGKILL
    this.createSchema();
  }

  async getSessionId() {
    return this.sessionId;
  }

  /** @param {number} [limit] */
  async getItems(limit) {
    return this.runTransaction(() => this.selectItems(limit), "DEFERRED");
  }

  /** @param {Item[]} items */
  async addItems(items) {
    this.runTransaction(() => this.insertItems(items));
  }

  async popItem() {
    return this.runTransaction(() => {
      const item = this.selectItems(1).at(0);
      this.deleteNewestItem();
      return item;
    });
  }

  async clearSession() {
    this.runTransaction(() => {
      this.deleteItems();
      this.database.prepare("DELETE FROM operations WHERE session = ?").run(this.key);
    });
  }

  /** @param {{operationId: string, transaction: HistoryTransaction}} args */
  async applyHistoryTransaction({ operationId, transaction }) {
    if (!operationId.trim()) throw new Error("operationId must not be empty");
    this.runTransaction(() => {
      if (!this.recordOperation(operationId, transaction)) return;
      if (transaction.type === "append_items") return this.insertItems(transaction.items);
      this.verifySuffix(transaction.expectedSuffix);
      transaction.expectedSuffix.forEach(() => this.deleteNewestItem());
      this.insertItems(transaction.replacement);
    });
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

  /**
   * Escapes NUL and lone surrogates, which SQLite text cannot hold.
   * @param {string} sessionId
   */
  encodeId(sessionId) {
    return JSON.stringify(sessionId).slice(1, -1);
  }

  /** @param {Item} item */
  encodeItem(item) {
    return JSON.stringify(item);
  }

  /**
   * Returns the newest limit items, oldest first. A negative limit returns all.
   * @param {number} [limit]
   * @returns {Item[]}
   */
  selectItems(limit = -1) {
    const rows = this.database.prepare("SELECT data FROM items WHERE session = ? ORDER BY position DESC LIMIT ?").all(this.key, limit);
    return rows.reverse().map((row) => JSON.parse(String(row.data)));
  }

  /** @param {Item[]} items */
  insertItems(items) {
    const insert = this.database.prepare("INSERT INTO items (session, data) VALUES (?, ?)");
    for (const item of items) insert.run(this.key, this.encodeItem(item));
  }

  deleteNewestItem() {
    this.database.prepare("DELETE FROM items WHERE position = (SELECT max(position) FROM items WHERE session = ?)").run(this.key);
  }

  deleteItems() {
    this.database.prepare("DELETE FROM items WHERE session = ?").run(this.key);
  }

  /**
   * Returns false if operationId is already recorded with an equal transaction.
   * @param {string} operationId
   * @param {HistoryTransaction} transaction
   */
  recordOperation(operationId, transaction) {
    const id = JSON.stringify(operationId);
    const row = this.database.prepare("SELECT data FROM operations WHERE session = ? AND id = ?").get(this.key, id);
    if (!row) {
      this.database.prepare("INSERT INTO operations VALUES (?, ?, ?)").run(this.key, id, JSON.stringify(transaction));
    } else if (!areEqualAsJson(JSON.parse(String(row.data)), transaction)) {
      throw new Error(`operationId ${id} was used with a different transaction`);
    }
    return !row;
  }

  /** @param {Item[]} expectedSuffix */
  verifySuffix(expectedSuffix) {
    if (!areEqualAsJson(this.selectItems(expectedSuffix.length), expectedSuffix)) {
      throw new Error("the history does not end with expectedSuffix");
    }
  }
}
