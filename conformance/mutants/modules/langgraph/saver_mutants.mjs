// Savers with one bug each. variants.json describes them; sql_edits.json has the bugs that are only SQL.

import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { filterEntries, NO_LIMIT, Saver } from "./saver_correct.mjs";
import { isBusyError } from "./saver_database.mjs";
import { BlobSaver } from "./saver_variants.mjs";

/** @import { DeltaChannelHistory, SerializerProtocol } from "@langchain/langgraph-checkpoint" */
/** @import { Command } from "./saver_correct.mjs" */
/** @import { Row } from "./saver_database.mjs" */

/** The latency of a database server, between the steps of a call that is not atomic. */
const ROUND_TRIP_MS = 2;
const BUFFER_SIZE = 16;
const PAGE_SIZE = 100;

/** @type {SerializerProtocol} */
const jsonSerializer = {
  dumpsTyped: async (value) => ["json", new TextEncoder().encode(JSON.stringify(value ?? null))],
  loadsTyped: async (_type, data) => JSON.parse(Buffer.from(data).toString()),
};

/**
 * The commands that buffers-commits has acknowledged and not run, by location.
 * @type {Map<string, Command[]>}
 */
const buffers = new Map();

/** @type {Record<string, typeof Saver>} */
export const mutants = {
  "drops-root-checkpoints": class extends Saver {
    /** @type {Saver["buildPutCommands"]} */
    async buildPutCommands(row, checkpoint, newVersions) {
      return row.checkpoint_ns ? super.buildPutCommands(row, checkpoint, newVersions) : [];
    }
  },

  "drops-parentless-checkpoints": class extends Saver {
    /** @type {Saver["buildPutCommands"]} */
    async buildPutCommands(row, checkpoint, newVersions) {
      return row.parent_id ? super.buildPutCommands(row, checkpoint, newVersions) : [];
    }
  },

  "unknown-id-returns-latest": class extends Saver {
    /** @type {Saver["getTuple"]} */
    async getTuple(config) {
      return (await super.getTuple(config)) ?? super.getTuple({ configurable: { ...config.configurable, checkpoint_id: undefined } });
    }
  },

  "caches-reads": class extends Saver {
    /** @type {Map<string, Row[]>} */
    cache = new Map();

    /** @type {Saver["select"]} */
    select(sql, parameters) {
      const key = JSON.stringify([sql, parameters]);
      const rows = this.cache.get(key) ?? super.select(sql, parameters);
      this.cache.set(key, rows);
      return rows;
    }

    /** @type {Saver["commit"]} */
    commit(commands) {
      this.cache.clear();
      return super.commit(commands);
    }
  },

  "drops-unchanged-channels": class extends Saver {
    /** @type {Saver["buildPutCommands"]} */
    buildPutCommands(row, checkpoint, newVersions) {
      const values = filterEntries(checkpoint.channel_values, (_value, channel) => channel in newVersions);
      return super.buildPutCommands(row, { ...checkpoint, channel_values: values }, newVersions);
    }
  },

  "forks-share-versions": class extends BlobSaver {
    /** @type {Saver["getNextVersion"]} */
    getNextVersion(current) {
      return (current ?? 0) + 1;
    }
  },

  "history-in-id-order": class extends Saver {
    /** @type {Saver["getDeltaChannelHistory"]} */
    async getDeltaChannelHistory({ config, channels }) {
      const target = await this.getTuple(config);
      const scope = { configurable: { ...this.parseAddress(config), checkpoint_id: undefined } };
      const ancestors = target ? await Array.fromAsync(this.list(scope, { before: target.config })) : [];
      const entries = channels.map((channel) => {
        /** @type {DeltaChannelHistory} */
        const history = { writes: [] };
        for (const { checkpoint, pendingWrites = [] } of ancestors) {
          history.writes.unshift(...pendingWrites.filter((write) => write[1] === channel));
          if (Object.hasOwn(checkpoint.channel_values, channel)) return [channel, { ...history, seed: checkpoint.channel_values[channel] }];
        }
        return [channel, history];
      });
      return Object.fromEntries(entries);
    }
  },

  "skips-pending-sends": class extends Saver {
    async migratePendingSends() {}
  },

  "bytes-as-text": class extends Saver {
    /** @type {Saver["decodeValue"]} */
    decodeValue(row) {
      return this.serde.loadsTyped(row.type, Buffer.from(row.value ?? "").toString());
    }
  },

  "drops-falsy-values": class extends Saver {
    /** @type {Saver["buildPutCommands"]} */
    buildPutCommands(row, checkpoint, newVersions) {
      return super.buildPutCommands(row, { ...checkpoint, channel_values: filterEntries(checkpoint.channel_values, Boolean) }, newVersions);
    }
  },

  "drops-custom-metadata": class extends Saver {
    /** @type {Saver["put"]} */
    put(config, checkpoint, metadata, newVersions) {
      const standardMetadata = filterEntries(metadata, (_value, key) => ["source", "step", "parents"].includes(key));
      return super.put(config, checkpoint, /** @type {typeof metadata} */ (standardMetadata), newVersions);
    }
  },

  "bypasses-serializer": class extends Saver {
    /** @type {Saver["encodeValue"]} */
    async encodeValue(value) {
      const [type, data] = await jsonSerializer.dumpsTyped(value);
      return { type, value: data };
    }
  },

  "lossy-serializer": class extends Saver {
    serde = jsonSerializer;
  },

  "rewrites-all-writes": class extends Saver {
    /** @type {Saver["buildWriteCommands"]} */
    async buildWriteCommands(rows) {
      if (rows.length === 0) return [];
      /** @type {Command[]} */
      const storedCommands = this.database.execute("select_writes", rows[0]).map((row) => ["insert_write", row]);
      await sleep(ROUND_TRIP_MS);
      return [["clear_writes", rows[0]], ...storedCommands, ...(await super.buildWriteCommands(rows))];
    }
  },

  "ignores-busy-errors": class extends Saver {
    /** @type {Saver["commit"]} */
    async commit(commands) {
      this.database.executeSql("PRAGMA busy_timeout = 0");
      try {
        this.database.runTransaction("IMMEDIATE", () => {
          for (const [name, parameters] of commands) this.database.execute(name, parameters);
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ROUND_TRIP_MS);
        });
      } catch (error) {
        if (!isBusyError(error)) throw error;
      }
    }
  },

  "close-deletes-writes": class extends Saver {
    close() {
      this.database.executeSql("DELETE FROM writes");
      super.close();
    }
  },

  // Flushes the process's buffer before a read, on close, and when it is full.
  "buffers-commits": class extends Saver {
    flush() {
      const commands = buffers.get(this.location) ?? [];
      buffers.delete(this.location);
      this.executeAtomically(commands);
    }

    /** @type {Saver["commit"]} */
    async commit(commands) {
      const buffer = [...(buffers.get(this.location) ?? []), ...commands];
      buffers.set(this.location, buffer);
      if (buffer.length >= BUFFER_SIZE) this.flush();
    }

    /** @type {Saver["select"]} */
    select(sql, parameters) {
      this.flush();
      return super.select(sql, parameters);
    }

    close() {
      this.flush();
      super.close();
    }
  },

  "commits-each-statement": class extends Saver {
    /** @type {Saver["commit"]} */
    async commit(commands) {
      for (const command of commands) {
        await super.commit([command]);
        await sleep(ROUND_TRIP_MS);
      }
    }
  },

  "checks-then-creates-schema": class extends Saver {
    async createSchema() {
      if (this.database.executeSql("SELECT 1 FROM sqlite_schema").length > 0) return;
      await sleep(ROUND_TRIP_MS);
      await super.createSchema();
    }
  },

  "latest-loads-history": class extends Saver {
    /** @type {Saver["getTuple"]} */
    async getTuple(config) {
      const { thread_id, checkpoint_ns = "", checkpoint_id } = config.configurable ?? {};
      if (checkpoint_id || thread_id === undefined) return super.getTuple(config);
      const history = await Array.fromAsync(this.list({ configurable: { thread_id, checkpoint_ns } }));
      return history[0];
    }
  },

  "delete-rejects-unknown-thread": class extends Saver {
    /** @type {Saver["deleteThread"]} */
    async deleteThread(threadId) {
      const countChanges = () => this.database.executeSql("SELECT total_changes() AS count")[0].count;
      const changeCount = countChanges();
      await super.deleteThread(threadId);
      if (countChanges() === changeCount) throw new Error(`thread ${threadId} does not exist`);
    }
  },

  "limit-before-filter": class extends Saver {
    /** @type {Saver["getRowLimit"]} */
    getRowLimit(limit) {
      return super.getRowLimit(limit, false);
    }
  },

  "list-returns-first-page": class extends Saver {
    /** @type {Saver["getRowLimit"]} */
    getRowLimit(limit, isFiltered) {
      const rowLimit = super.getRowLimit(limit, isFiltered);
      return rowLimit === NO_LIMIT ? PAGE_SIZE : rowLimit;
    }
  },

  "filter-matches-any-key": class extends Saver {
    /** @type {Saver["matchesFilter"]} */
    matchesFilter(metadata, filter) {
      const entries = Object.entries(filter);
      return entries.length === 0 || entries.some(([key, expected]) => isDeepStrictEqual(metadata[key], expected));
    }
  },

  "filter-compares-strings": class extends Saver {
    /** @type {Saver["matchesFilter"]} */
    matchesFilter(metadata, filter) {
      return Object.entries(filter).every(([key, expected]) => String(metadata[key]) === String(expected));
    }
  },

  "filter-skips-falsy-values": class extends Saver {
    /** @type {Saver["matchesFilter"]} */
    matchesFilter(metadata, filter) {
      return super.matchesFilter(metadata, filterEntries(filter, Boolean));
    }
  },

  "list-ignores-root-namespace": class extends Saver {
    /** @type {Saver["parseConditions"]} */
    parseConditions(config, before) {
      return filterEntries(super.parseConditions(config, before), Boolean);
    }
  },

  "list-defaults-to-root-namespace": class extends Saver {
    /** @type {Saver["parseConditions"]} */
    parseConditions(config, before) {
      return { checkpoint_ns: "", ...super.parseConditions(config, before) };
    }
  },

  "list-omits-writes": class extends Saver {
    /** @type {Saver["list"]} */
    async *list(config, options) {
      for await (const tuple of super.list(config, options)) yield { ...tuple, pendingWrites: [] };
    }
  },

  "drops-pending-writes": class extends Saver {
    async buildWriteCommands() {
      return [];
    }
  },

  "special-writes-by-position": class extends Saver {
    /** @type {Saver["getWriteIndex"]} */
    getWriteIndex(_channel, position) {
      return position;
    }
  },

  "drops-early-writes": class extends Saver {
    /** @type {Saver["buildWriteCommands"]} */
    async buildWriteCommands(rows) {
      const hasCheckpoint = rows.length > 0 && this.database.execute("select_checkpoint", rows[0]).length > 0;
      return hasCheckpoint ? super.buildWriteCommands(rows) : [];
    }
  },

  "drops-special-writes": class extends Saver {
    /** @type {Saver["buildWriteCommands"]} */
    buildWriteCommands(rows) {
      return super.buildWriteCommands(rows.filter((row) => row.idx >= 0));
    }
  },

  "drops-versions-seen": class extends Saver {
    /** @type {Saver["buildPutCommands"]} */
    buildPutCommands(row, checkpoint, newVersions) {
      return super.buildPutCommands(row, { ...checkpoint, versions_seen: {} }, newVersions);
    }
  },

  "put-deletes-parent-writes": class extends Saver {
    /** @type {Saver["buildPutCommands"]} */
    async buildPutCommands(row, checkpoint, newVersions) {
      const commands = await super.buildPutCommands(row, checkpoint, newVersions);
      return [...commands, ["clear_writes", { ...row, checkpoint_id: row.parent_id }]];
    }
  },
};
