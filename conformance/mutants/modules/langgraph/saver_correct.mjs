// A correct LangGraph checkpointer on SQLite.

import { isDeepStrictEqual } from "node:util";
import { BaseCheckpointSaver, maxChannelVersion, TASKS, WRITES_IDX_MAP } from "@langchain/langgraph-checkpoint";
import { Database } from "./saver_database.mjs";

/** @import { RunnableConfig } from "@langchain/core/runnables" */
/** @import { ChannelVersions, Checkpoint, CheckpointListOptions, CheckpointMetadata, CheckpointTuple, PendingWrite } from "@langchain/langgraph-checkpoint" */
/** @import { Row } from "./saver_database.mjs" */
/** @typedef {[statementName: string, parameters: Row]} Command */

export const NO_LIMIT = -1;

/** @type {(row: Row, checkpointId: string) => RunnableConfig} */
const buildConfig = ({ thread_id, checkpoint_ns }, checkpointId) => ({
  configurable: { thread_id, checkpoint_ns, checkpoint_id: checkpointId },
});

/** @type {<T>(record: Record<string, T>, predicate: (value: T, key: string) => unknown) => Record<string, T>} */
export const filterEntries = (record, predicate) =>
  Object.fromEntries(Object.entries(record).filter(([key, value]) => predicate(value, key)));

/** Stores each checkpoint whole in one row, and each pending write in another. */
export class Saver extends BaseCheckpointSaver {
  /** @type {string[]} */
  static traits = [];

  /**
   * @param {string} location
   * @param {Record<string, string>} statements
   */
  constructor(location, statements) {
    super();
    this.location = location;
    this.database = new Database(this.getPath(), statements);
  }

  getPath() {
    return `${this.location}/checkpoints.db`;
  }

  async createSchema() {
    const { database } = this;
    database.runTransaction("IMMEDIATE", () => database.connection.exec(database.statements.create_schema));
  }

  close() {
    this.database.connection.close();
  }

  /** @param {Command[]} commands */
  async commit(commands) {
    this.executeAtomically(commands);
  }

  /** @param {Command[]} commands */
  executeAtomically(commands) {
    this.database.runTransaction("IMMEDIATE", () => {
      for (const [name, parameters] of commands) this.database.execute(name, parameters);
    });
  }

  /**
   * Returns the checkpoint rows of a query, each with its related rows, from one snapshot.
   * @type {(sql: string, parameters: Row) => Row[]}
   */
  select(sql, parameters) {
    const { database } = this;
    return database.runTransaction("DEFERRED", () => database.executeSql(sql, parameters).map((row) => this.attachRelatedRows(row)));
  }

  /** @type {(row: Row) => Row} */
  attachRelatedRows(row) {
    return { ...row, writes: this.database.execute("select_writes", row) };
  }

  /** @type {(value: unknown) => Promise<Row>} */
  async encodeValue(value) {
    const [type, data] = await this.serde.dumpsTyped(value);
    return { type, value: data };
  }

  /** @type {(row: Row) => Promise<any>} */
  decodeValue(row) {
    return this.serde.loadsTyped(row.type, row.value ?? new Uint8Array());
  }

  /** @type {(row: Row) => Promise<Checkpoint>} */
  decodeCheckpoint(row) {
    return this.decodeValue(row);
  }

  /** @type {(row: Row) => Promise<CheckpointTuple>} */
  async decodeTuple(row) {
    const checkpoint = await this.decodeCheckpoint(row);
    if (checkpoint.v < 4 && row.parent_id) await this.migratePendingSends(checkpoint, row);
    /** @type {Row[]} */
    const writes = row.writes;
    return {
      config: buildConfig(row, row.checkpoint_id),
      checkpoint,
      metadata: await this.decodeValue({ type: row.metadata_type, value: row.metadata }),
      parentConfig: row.parent_id ? buildConfig(row, row.parent_id) : undefined,
      pendingWrites: await Promise.all(writes.map(async (write) => [write.task_id, write.channel, await this.decodeValue(write)])),
    };
  }

  /**
   * Below format 4, a checkpoint's sends are its parent's writes to the TASKS channel.
   * @type {(checkpoint: Checkpoint, row: Row) => Promise<void>}
   */
  async migratePendingSends(checkpoint, row) {
    const sends = this.database.execute("select_writes", { ...row, checkpoint_id: row.parent_id }).filter((write) => write.channel === TASKS);
    const versions = Object.values(checkpoint.channel_versions);
    checkpoint.channel_values[TASKS] = await Promise.all(sends.map((write) => this.decodeValue(write)));
    checkpoint.channel_versions[TASKS] = versions.length > 0 ? maxChannelVersion(...versions) : this.getNextVersion(undefined);
  }

  /** @type {(config: RunnableConfig) => Row} */
  parseAddress(config) {
    const { thread_id, checkpoint_ns = "", checkpoint_id = null } = config.configurable ?? {};
    if (thread_id === undefined) throw new Error("config.configurable has no thread_id");
    return { thread_id: String(thread_id), checkpoint_ns, checkpoint_id };
  }

  /**
   * Returns the parameter of each match_ condition that a list call sets.
   * @type {(config: RunnableConfig, before?: RunnableConfig) => Row}
   */
  parseConditions(config, before) {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const conditions = { thread_id, checkpoint_ns, checkpoint_id, before_id: before?.configurable?.checkpoint_id };
    return filterEntries(conditions, (value) => value !== undefined);
  }

  /** @type {(metadata: Row, filter: Row) => boolean} */
  matchesFilter(metadata, filter) {
    return Object.entries(filter).every(([key, expected]) => isDeepStrictEqual(metadata[key], expected));
  }

  /** @type {(limit: number | undefined, isFiltered: boolean) => number} */
  getRowLimit(limit, isFiltered) {
    return limit === undefined || isFiltered ? NO_LIMIT : limit;
  }

  /** @type {(channel: string, position: number) => number} */
  getWriteIndex(channel, position) {
    return Object.hasOwn(WRITES_IDX_MAP, channel) ? WRITES_IDX_MAP[channel] : position;
  }

  /** @type {(row: Row, checkpoint: Checkpoint, newVersions: ChannelVersions) => Promise<Command[]>} */
  async buildPutCommands(row, checkpoint, _newVersions) {
    return [["insert_checkpoint", { ...row, ...(await this.encodeValue(checkpoint)) }]];
  }

  /** @type {(rows: Row[]) => Promise<Command[]>} */
  async buildWriteCommands(rows) {
    const name = rows.every((row) => Object.hasOwn(WRITES_IDX_MAP, row.channel)) ? "replace_write" : "insert_write";
    return rows.map((row) => [name, row]);
  }

  /** @type {(config: RunnableConfig) => Promise<CheckpointTuple | undefined>} */
  async getTuple(config) {
    if (config.configurable?.thread_id === undefined) return undefined;
    const address = this.parseAddress(config);
    const [row] = this.select(this.database.statements[address.checkpoint_id ? "select_checkpoint" : "select_latest"], address);
    return row && this.decodeTuple(row);
  }

  /** @type {(config: RunnableConfig, options?: CheckpointListOptions) => AsyncGenerator<CheckpointTuple>} */
  async *list(config, { filter = {}, before, limit } = {}) {
    const { statements } = this.database;
    const conditions = this.parseConditions(config, before);
    const where = Object.keys(conditions).map((key) => statements[`match_${key}`]).join(" AND ") || "TRUE";
    const rowLimit = this.getRowLimit(limit, Object.keys(filter).length > 0);
    let remaining = limit ?? Infinity;
    for (const row of this.select(statements.list_checkpoints.replace("{conditions}", where), { ...conditions, row_limit: rowLimit })) {
      if (remaining <= 0) return;
      const tuple = await this.decodeTuple(row);
      if (!this.matchesFilter(tuple.metadata ?? {}, filter)) continue;
      remaining--;
      yield tuple;
    }
  }

  /** @type {(config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, newVersions: ChannelVersions) => Promise<RunnableConfig>} */
  async put(config, checkpoint, metadata, newVersions) {
    const address = this.parseAddress(config);
    const { type, value } = await this.encodeValue(metadata);
    const row = { ...address, checkpoint_id: checkpoint.id, parent_id: address.checkpoint_id, metadata_type: type, metadata: value };
    await this.commit(await this.buildPutCommands(row, checkpoint, newVersions));
    return buildConfig(address, checkpoint.id);
  }

  /** @type {(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath?: string) => Promise<void>} */
  async putWrites(config, writes, taskId, taskPath = "") {
    const address = this.parseAddress(config);
    if (!address.checkpoint_id) throw new Error("config.configurable has no checkpoint_id");
    const rows = writes.map(async ([channel, value], position) => ({
      ...address,
      task_id: taskId,
      task_path: taskPath,
      idx: this.getWriteIndex(channel, position),
      channel,
      ...(await this.encodeValue(value)),
    }));
    await this.commit(await this.buildWriteCommands(await Promise.all(rows)));
  }

  /** @param {string} threadId */
  async deleteThread(threadId) {
    await this.commit(["delete_writes", "delete_blobs", "delete_checkpoints"].map((name) => [name, { thread_id: threadId }]));
  }
}
