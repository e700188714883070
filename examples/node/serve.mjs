// The serving side of the driver protocol: JSON-RPC 2.0, one object per line.
import { createInterface } from "node:readline";

/** A definite failure: nothing was written. After any other error the outcome is unknown. */
export class Refusal extends Error {
  /**
   * @param {"conflict" | "busy" | "not_found" | "closed" | "invalid" | "too_large"} kind
   * @param {number} [actual] the head's version, for a conflict
   */
  constructor(kind, actual) {
    super(kind);
    this.data = { kind, actual };
  }
}

/** @typedef {Record<string, (params: any) => object | void | Promise<object | void>>} Methods */

/**
 * Serves requests one at a time until standard input ends. The result of a method that returns nothing is {}.
 * @param {Methods} methods
 */
export async function serve(methods) {
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params } = JSON.parse(line);
    const response = { jsonrpc: "2.0", id, ...(await callMethod(methods, method, params)) };
    process.stdout.write(JSON.stringify(response) + "\n");
  }
}

/** @type {(methods: Methods, name: string, params: unknown) => Promise<object>} */
async function callMethod(methods, name, params) {
  if (!Object.hasOwn(methods, name)) return { error: { code: -32601, message: `method not found: ${name}` } };
  try {
    return { result: (await methods[name](params)) ?? {} };
  } catch (error) {
    if (error instanceof Refusal) return { error: { code: 1, message: error.message, data: error.data } };
    console.error(error); // a failure report quotes standard error
    return { error: { code: -32603, message: String(error) } };
  }
}
