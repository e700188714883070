// A SQLite connection that runs the named statements of statements.sql.

import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";

/** @typedef {Record<string, any>} Row */

const BUSY_TIMEOUT_MS = 30_000;
const SQLITE_BUSY = 5;

/** @param {string} name */
function readSiblingFile(name) {
  return readFileSync(new URL(name, import.meta.url), "utf8");
}

/** @type {Record<string, [name: string, oldText: string, newText: string][]>} */
export const sqlEdits = JSON.parse(readSiblingFile("sql_edits.json"));

/**
 * Returns the statements by name, with the variant's edits applied.
 * @param {string} variant
 */
export function loadStatements(variant) {
  const sections = readSiblingFile("statements.sql").matchAll(/^-- name: (\w+)\n((?:.+\n)+)/gm);
  const statements = Object.fromEntries(Array.from(sections, ([, name, sql]) => [name, sql.trim()]));
  for (const [name, oldText, newText] of sqlEdits[variant] ?? []) {
    if (!statements[name].includes(oldText)) {
      throw new Error(`variant ${variant}: statement ${name} does not contain ${JSON.stringify(oldText)}`);
    }
    statements[name] = statements[name].replaceAll(oldText, newText);
  }
  return statements;
}

/** @param {unknown} error */
export function isBusyError(error) {
  return error instanceof Error && "errcode" in error && (Number(error.errcode) & 0xff) === SQLITE_BUSY;
}

export class Database {
  /**
   * @param {string} path
   * @param {Record<string, string>} statements
   */
  constructor(path, statements) {
    this.statements = statements;
    this.connection = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS, allowUnknownNamedParameters: true });
    this.configure();
  }

  /** Retries on SQLITE_BUSY, because a change of journal mode bypasses the busy timeout. */
  configure() {
    const deadline = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        this.connection.exec(this.statements.configure);
        return;
      } catch (error) {
        if (!isBusyError(error) || Date.now() > deadline) throw error;
      }
    }
  }

  /**
   * @template T
   * @param {"DEFERRED" | "IMMEDIATE"} mode
   * @param {() => T} body
   */
  runTransaction(mode, body) {
    this.connection.exec(`BEGIN ${mode}`);
    try {
      const result = body();
      this.connection.exec("COMMIT");
      return result;
    } catch (error) {
      this.connection.exec("ROLLBACK");
      throw error;
    }
  }

  /**
   * @param {string} name
   * @param {Row} parameters
   */
  execute(name, parameters) {
    return this.executeSql(this.statements[name], parameters);
  }

  /**
   * Rejects a string with a lone surrogate, which SQLite would store as U+FFFD.
   * @param {string} sql
   * @param {Row} parameters
   * @returns {Row[]}
   */
  executeSql(sql, parameters = {}) {
    for (const [name, value] of Object.entries(parameters)) {
      if (typeof value === "string" && !value.isWellFormed()) throw new TypeError(`${name} contains a lone surrogate`);
    }
    return this.connection.prepare(sql).all(parameters);
  }
}
