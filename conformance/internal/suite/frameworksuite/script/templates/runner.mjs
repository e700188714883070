// The rest loads the module and runs the case.

import { mkdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve as resolvePath } from "node:path";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { inspect, isDeepStrictEqual } from "node:util";
import vm from "node:vm";

/** @type {any} */
let subject;
const openStores = new Set();

/** The store has the bug. */
class Reproduced extends Error {}

/** A call ended otherwise than in the recorded case, so the expected result does not apply. */
class RoundMissed extends Error {}

/** createStore threw an error. */
class OpenFailed extends Error {}

/** @param {string} defaultPath */
export async function loadModule(defaultPath) {
  const path = resolvePath(process.argv[2] ?? defaultPath);
  process.removeAllListeners("warning");
  const options = { filename: path, importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER };
  Object.assign(globalThis, { importPackage: vm.runInThisContext("(specifier) => import(specifier)", options) });
  const loaded = await import(pathToFileURL(path).href).catch((error) => {
    console.error(error);
    process.exit(2);
  });
  subject = "createStore" in loaded ? loaded : loaded.default;
}

/** @param {string[]} args */
export async function openStore(...args) {
  try {
    const store = await subject.createStore(...args);
    openStores.add(store);
    return store;
  } catch (error) {
    throw new OpenFailed(String(error), { cause: error });
  }
}

/** @param {unknown} store */
export async function closeStore(store) {
  openStores.delete(store);
  await raises(async () => subject.closeStore?.(store));
}

export async function closeAll() {
  for (const store of openStores) await closeStore(store);
}

/** @param {AsyncIterable<unknown>} iterable */
export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** @param {() => Promise<unknown>} call */
export async function raises(call) {
  return call().then(() => false, () => true);
}

/** @param {() => Promise<unknown>} call */
export async function requireError(call) {
  if (!(await raises(call))) throw new RoundMissed("a call that threw an error in the recorded case succeeded");
}

/** @param {() => Promise<unknown>} call */
export async function checkSuccess(call) {
  await call().catch((error) => {
    throw new Reproduced(`\ngot:  ${error}\nwant: no error`, { cause: error });
  });
}

let lastRaceDuration = 0;

/**
 * Starts racer after a random part of a race's duration, or a few microtasks, so that rounds interleave differently.
 * @param {() => Promise<unknown>} racer
 */
async function startLater(racer) {
  const startTime = performance.now() + lastRaceDuration * (Math.random() - 0.5);
  while (performance.now() < startTime) await yieldToEventLoop();
  while (Math.random() < 0.7) await Promise.resolve();
  return racer();
}

/** @param {(() => Promise<unknown>)[]} racers */
export async function race(...racers) {
  const [startTime, isStaggered] = [performance.now(), Math.random() < 0.6];
  const outcomes = await Promise.allSettled(racers.map((racer) => (isStaggered ? startLater(racer) : racer())));
  if (!isStaggered) lastRaceDuration = performance.now() - startTime;
  const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  if (errors.length > 0) throw errors.find((error) => error instanceof Reproduced) ?? errors[0];
}

/** The step of a path that selects from every item of an array. */
export const EACH = Symbol("each");

/** @type {(value: any, ...path: (string | number | typeof EACH)[]) => unknown} */
export const select = (value, ...[step, ...rest]) => {
  if (step === undefined) return value;
  if (step !== EACH) return select(Object.hasOwn(value ?? {}, step) ? value[step] : undefined, ...rest);
  return Array.isArray(value) ? value.map((item) => select(item, ...rest)) : undefined;
};

/**
 * Returns the strings and integers in value. Larger numbers may be timestamps, which differ between runs.
 * @param {any} value
 * @returns {unknown[]}
 */
export function listScalars(value) {
  if (Array.isArray(value)) return value.flatMap(listScalars);
  if (value instanceof Uint8Array) return [];
  if (value !== null && typeof value === "object") return Object.keys(value).toSorted().flatMap((key) => listScalars(value[key]));
  return typeof value === "string" || (Number.isInteger(value) && Math.abs(value) < 1e9) ? [value] : [];
}

/** @type {(value: unknown, recorded: unknown[], isOrdered: boolean) => void} */
export const requireState = (value, recorded, isOrdered) => {
  const scalars = listScalars(value);
  if (!(isOrdered ? areEqual(scalars, recorded) : areEqual(scalars.toSorted(), recorded.toSorted()))) {
    throw new RoundMissed("a race or a kill left other data than in the recorded case");
  }
};

/**
 * Makes a Buffer equal to a Uint8Array, an instance equal to a plain object, -0 equal to 0, and undefined equal to absent or null.
 * @param {any} value
 * @returns {any}
 */
function normalize(value) {
  if (value === null || typeof value !== "object") return value === 0 ? 0 : (value ?? null);
  if (value instanceof Uint8Array) return new Uint8Array(value);
  if (value instanceof Set || value instanceof Map || value instanceof Date) return value;
  if (Array.isArray(value)) return value.map(normalize);
  return Object.fromEntries(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, normalize(item)]])));
}

/** @type {(a: unknown, b: unknown) => boolean} */
export const areEqual = (a, b) => isDeepStrictEqual(normalize(a), normalize(b));

/** @type {(...selections: unknown[]) => unknown[]} */
export const listItems = (...selections) => selections.flatMap((selection) => selection ?? []);

/** @type {(items: unknown[], removed: unknown[]) => unknown[]} */
export const subtract = (items, removed) =>
  removed.reduce((/** @type {unknown[]} */ rest, target) => {
    const index = rest.findIndex((item) => areEqual(item, target));
    return index < 0 ? rest : rest.toSpliced(index, 1);
  }, items);

/** @type {(holds: boolean, got: unknown, want: unknown) => void} */
export const check = (holds, got, want) => {
  if (!holds) throw new Reproduced(`\ngot:  ${inspect(got, { depth: 6 })}\nwant: ${inspect(want, { depth: 6 })}`);
};

/**
 * Repeats the case for that many seconds, at least once, and exits.
 * @param {(location: string, roundNumber: number) => Promise<void>} runCase
 * @param {number} seconds
 * @param {(() => Promise<void>)[]} cleanUps
 */
export async function main(runCase, seconds, ...cleanUps) {
  const deadline = performance.now() + 1000 * (seconds && Number(process.argv[3] ?? seconds));
  let [roundNumber, missedCount] = [0, 0];
  let lastError;
  do {
    const location = join(tmpdir(), `ac_${Math.random().toString(36).slice(2)}`);
    mkdirSync(location);
    const error = await runCase(location, ++roundNumber).catch((cause) => cause);
    for (const cleanUp of cleanUps) await cleanUp();
    await raises(async () => subject.dropStore?.(location));
    rmSync(location, { recursive: true, force: true });
    if (error instanceof Reproduced) {
      console.error(error);
      console.log(`reproduced in round ${roundNumber}`);
      process.exit(1);
    }
    if (error) [missedCount, lastError] = [missedCount + 1, error];
  } while (performance.now() < deadline);
  if (missedCount === roundNumber && lastError instanceof OpenFailed) {
    console.error(lastError);
    process.exit(2);
  }
  console.log(`no failure in ${roundNumber} round(s)`);
  if (missedCount > 0) console.log(`${missedCount} of them ended early, the last with ${String(lastError).slice(0, 500)}`);
  process.exit(0);
}
