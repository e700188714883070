// Other processes are copies of this script that evaluate the expressions sent to them.

import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** @type {Map<number, Process>} */
const processes = new Map();
/** @type {number[]} */
const referenceSizes = [];

const getTime = () => performance.timeOrigin + performance.now();

/** Returns a time by which every process will have received its request. */
export const scheduleStart = () => getTime() + 5;

/**
 * Spins until a random instant just after startTime, which is more precise than a timer.
 * @param {number} startTime
 */
export function waitUntil(startTime) {
  const end = startTime + 2 * Math.random() ** 4;
  while (getTime() < end);
}

class Process {
  child = fork(process.argv[1] ?? "", process.argv.slice(2), { serialization: "advanced" });
  exited = once(this.child, "exit");
  ready = Promise.race([once(this.child, "message"), this.exited]);
  /** @type {((response: {result?: unknown, error?: string}) => void)[]} by request ID */
  resolvers = [];
  lastDuration = 0;

  constructor() {
    this.child.on("message", (/** @type {any} */ response) => this.resolvers[response.id]?.(response));
    this.child.on("exit", () => this.resolvers.forEach((resolve) => resolve({ error: "the process exited" })));
  }

  /**
   * Evaluates expression at startTime, and assigns the variable name. Only the value of "result" is returned.
   * @param {string} expression
   */
  async run(expression, name = "_", startTime = 0) {
    const sentTime = getTime();
    const { result, error } = await new Promise((resolve) => {
      const id = this.resolvers.push(resolve) - 1;
      this.child.send({ id, expression, name, startTime }, (sendError) => sendError && resolve({ error: String(sendError) }));
    });
    this.lastDuration = getTime() - sentTime;
    if (error) throw new Error(error);
    return result;
  }

  async kill() {
    this.child.kill("SIGKILL");
    await this.exited;
  }

  /**
   * Kills the process at a random instant of a call, which takes about as long as the previous one.
   * @param {string} expression
   * @param {number} recordedDelay in seconds
   */
  async killDuring(expression, recordedDelay) {
    const delay = Math.random() * (Math.random() < 0.5 ? this.lastDuration : 2000 * recordedDelay);
    this.run(expression).catch(() => {});
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delay); // a timer has a resolution of 1 ms
    await this.kill();
    await sleep(100); // a server may still apply a request that the process sent
  }
}

export function serve() {
  process.on("disconnect", () => process.exit(0));
  process.on("message", async (/** @type {any} */ { id, expression, name, startTime }) => {
    try {
      // oxlint-disable-next-line no-eval -- the expression is part of this script, and uses its functions
      const evaluate = eval(`async () => ${expression}`);
      waitUntil(startTime);
      const result = await evaluate();
      Object.assign(globalThis, { [name]: result });
      process.send?.({ id, result: name === "result" ? result : undefined });
    } catch (error) {
      process.send?.({ id, error: String(error instanceof Error ? error.stack : error) });
    }
  });
  process.send?.({});
}

/** @type {(number: number, location: string) => Promise<Process>} */
export const startProcess = async (number, location) => {
  const existing = processes.get(number);
  const started = existing?.child.connected && !existing.child.killed ? existing : new Process();
  processes.set(number, started);
  await started.ready;
  await started.run(JSON.stringify(location), "location");
  return started;
};

/**
 * Compares the size of the data with that in round 1, which omits the killed call, and round 2, which completes it.
 * @param {number} roundNumber
 * @param {number} size
 */
export function isWholeOrAbsent(roundNumber, size) {
  if (roundNumber <= 2) referenceSizes.push(size);
  return referenceSizes.length < 2 || referenceSizes.includes(size);
}

export async function closeOtherStores() {
  for (const other of processes.values()) await other.run("await closeAll()").catch(() => {});
}
