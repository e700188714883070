// Conforming savers, which differ from Saver only where the official ones differ from each other.

import { isDeepStrictEqual } from "node:util";
import { Saver } from "./saver_correct.mjs";

/** @import { Command } from "./saver_correct.mjs" */

const EMPTY_BLOB = { type: "empty", value: null };

/** Stores a channel's value once for each version. A random fraction keeps the versions of forks distinct. */
export class BlobSaver extends Saver {
  /** @type {Saver["getNextVersion"]} */
  getNextVersion(current) {
    return Math.floor(current ?? 0) + 1 + Math.random();
  }

  /** @type {Saver["buildPutCommands"]} */
  async buildPutCommands(row, checkpoint, newVersions) {
    const values = checkpoint.channel_values;
    /** @type {Command[]} */
    const commands = [];
    for (const [channel, version] of Object.entries(newVersions)) {
      const blob = Object.hasOwn(values, channel) ? await this.encodeValue(values[channel]) : EMPTY_BLOB;
      commands.push(["insert_blob", { ...row, channel, version: String(version), ...blob }]);
    }
    return [...commands, ...(await super.buildPutCommands(row, { ...checkpoint, channel_values: {} }, newVersions))];
  }

  /** @type {Saver["attachRelatedRows"]} */
  attachRelatedRows(row) {
    const versions = Object.entries(JSON.parse(new TextDecoder().decode(row.value)).channel_versions);
    const blobs = versions.flatMap(([channel, version]) => this.database.execute("select_blob", { ...row, channel, version: String(version) }));
    return { ...super.attachRelatedRows(row), blobs };
  }

  /** @type {Saver["decodeCheckpoint"]} */
  async decodeCheckpoint(row) {
    const entries = [];
    for (const blob of row.blobs) {
      if (blob.type !== EMPTY_BLOB.type) entries.push([blob.channel, await this.decodeValue(blob)]);
    }
    return { ...(await super.decodeCheckpoint(row)), channel_values: Object.fromEntries(entries) };
  }
}

/** @type {(value: any) => boolean} */
const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * PostgreSQL's containment operator.
 * @type {(actual: any, expected: any) => boolean}
 */
const containsValue = (actual, expected) => {
  if (Array.isArray(actual) && Array.isArray(expected)) return expected.every((value) => actual.some((item) => containsValue(item, value)));
  if (isRecord(actual) && isRecord(expected)) return Object.entries(expected).every(([key, value]) => containsValue(actual[key], value));
  return actual === expected;
};

/** @type {Record<string, typeof Saver>} */
export const variants = {
  correct: Saver,

  "like-postgres": class extends BlobSaver {
    /** @type {Saver["matchesFilter"]} */
    matchesFilter(metadata, filter) {
      return Object.entries(filter).every(([key, expected]) => containsValue(metadata[key], expected));
    }
  },

  "like-memory": class extends Saver {
    static traits = ["volatile"];

    getPath() {
      return ":memory:";
    }

    /** @type {Saver["matchesFilter"]} */
    matchesFilter(metadata, filter) {
      return Object.entries(filter).every(([key, expected]) => (metadata[key] ?? null) === expected);
    }

    /** @type {Saver["buildWriteCommands"]} */
    async buildWriteCommands(rows) {
      return rows.map((row) => [row.idx < 0 ? "replace_write" : "insert_write", row]);
    }
  },

  "like-sqlite": class extends Saver {
    /** @type {Saver["matchesFilter"]} */
    matchesFilter(metadata, filter) {
      return Object.entries(filter).every(([path, expected]) =>
        isDeepStrictEqual(path.split(".").reduce((value, key) => value?.[key], metadata), expected),
      );
    }

    /** @type {Saver["list"]} */
    list(config, options) {
      return super.list(config, { ...options, limit: options?.limit || undefined });
    }

    /** @type {Saver["putWrites"]} */
    putWrites(config, writes, taskId) {
      return super.putWrites(config, writes, taskId);
    }
  },

  exclusive: class extends Saver {
    static traits = ["exclusive"];
  },
};
