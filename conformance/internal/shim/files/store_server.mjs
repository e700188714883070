// Loads the module named by argv[2], and serves calls to its stores.
//
// Requests are JSON-RPC lines on descriptor 3 and responses on descriptor 4, so the module may use
// standard output. Requests run concurrently.

import { Socket } from "node:net";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import vm from "node:vm";

import { decode, encode } from "./wire_values.mjs";

/** @typedef {{store: any, variables: Map<string, unknown>}} Client a store, with the results that later calls refer to by name */

const modulePath = process.argv[2] ?? "";

/**
 * Imports a package as the user's module would, so that both get the same copy of it.
 * @type {(specifier: string) => Promise<any>}
 */
const importPackage = vm.runInThisContext("(specifier) => import(specifier)", {
  filename: modulePath,
  importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
});

/** @param {any} error */
function describeError(error) {
  const types = [error?.name];
  for (let prototype = error; prototype instanceof Object; prototype = Object.getPrototypeOf(prototype)) {
    types.push(prototype.constructor?.name);
  }
  const shimDirectory = new URL(".", import.meta.url).href;
  return {
    types: [...new Set(types.filter((type) => typeof type === "string"))],
    message: String(error?.message ?? error).toWellFormed(),
    traceback: inspect(error, { depth: 0 })
      .toWellFormed()
      .split("\n")
      .filter((line) => !line.includes(shimDirectory) && !line.includes("node:internal/"))
      .join("\n"),
  };
}

// The warning that importPackage is experimental would be in the log of every failure.
process.removeAllListeners("warning");

/** @param {number} code */
function reportExit(code) {
  const callers = describeError(new Error()).traceback.split("\n").filter((line) => /^ +at (?!process\.)/.test(line));
  if (callers.length > 0) console.error([`process.exit(${code}) was called`, ...callers].join("\n"));
}
process.on("exit", reportExit);

let loadError = /** @type {object | undefined} */ (undefined);
const loaded = await import(pathToFileURL(modulePath).href).catch((error) => {
  if (error instanceof SyntaxError) throw error; // Node gives the line only if it is uncaught
  loadError = describeError(error);
  return {};
});
const subject = "createStore" in loaded ? loaded : (loaded.default ?? loaded); // CommonJS exports are the default

/** @type {Map<number, Client>} */
const clients = new Map();
let lastHandle = 0;

/** @type {Map<string, any>} the packages and helper files that calls have named, by specifier */
const modules = new Map();

/** @type {(client: Client | undefined) => (tag: string, payload: any) => unknown} */
const createResolver = (client) => (tag, payload) => {
  switch (tag) {
    case "store":
      return client?.store;
    case "variable":
      return client?.variables.get(payload);
    case "module":
    case "helpers":
      return modules.get(payload);
    case "construct": {
      const [specifier, name, args] = payload;
      const member = modules.get(specifier)[name];
      return /^[A-Z]/.test(name) ? new member(...args) : member(...args);
    }
    default:
      throw new Error(`unknown tag ${tag}`);
  }
};

/** @type {Record<string, (params: any) => Promise<object>>} */
const server = {
  async hello() {
    return {
      loadError,
      traits: [subject.traits ?? []].flat().map(String),
      hooks: ["createStore", "closeStore", "dropStore"].filter((name) => typeof subject[name] === "function"),
    };
  },

  async open({ args }) {
    const store = await subject.createStore(...decode(args, createResolver(undefined)));
    clients.set(++lastHandle, { store, variables: new Map() });
    const members = [];
    for (let prototype = store; prototype instanceof Object; prototype = Object.getPrototypeOf(prototype)) {
      members.push(...Object.getOwnPropertyNames(prototype));
    }
    return { handle: lastHandle, type: store?.constructor?.name ?? String(store), members };
  },

  async close({ handle }) {
    const store = clients.get(handle)?.store;
    clients.delete(handle);
    await subject.closeStore?.(store);
    return {};
  },

  async drop({ location }) {
    await subject.dropStore?.(location);
    return {};
  },

  // Loads the modules that the next call names. The helper files get importPackage from globalThis.
  async load({ packages, helpers }) {
    Object.assign(globalThis, { importPackage });
    for (const name of packages) modules.set(name, await importPackage(name));
    for (const name of helpers) modules.set(name, await import(`./${name}.mjs`));
    return {};
  },

  async call({ handle, receiver, methods: [method], args, assign }) {
    const client = clients.get(handle);
    const resolve = createResolver(client);
    let owner;
    let member = decode(receiver, resolve);
    for (const name of method.split(".").filter(Boolean)) [owner, member] = [member, member?.[name]];
    if (member === undefined) return { absent: true };
    let style = "read";
    try {
      let result = member;
      if (typeof member === "function") {
        style = "await";
        result = await member.apply(owner, decode(args, resolve));
      }
      if (result?.[Symbol.asyncIterator]) {
        style = "async-iterate";
        const items = [];
        for await (const item of result) items.push(item);
        result = items;
      }
      if (assign) client?.variables.set(assign, result);
      return { method, style, value: encode(result) };
    } catch (error) {
      return { method, style, error: describeError(error) };
    }
  },
};

const output = new Socket({ fd: 4, readable: false });

/** @param {string} line */
async function respond(line) {
  const { id, method, params } = JSON.parse(line);
  const result = await server[method]?.(params).catch((error) => ({ error: describeError(error) }));
  output.write(`${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`);
}

// Lines are split by hand, since node:readline also ends a line at U+2028.
let pending = "";
for await (const chunk of new Socket({ fd: 3, writable: false }).setEncoding("utf8")) {
  const lines = chunk.split("\n");
  lines[0] = pending + lines[0];
  pending = lines.pop();
  lines.forEach(respond);
}
process.off("exit", reportExit);
process.exit(0); // a store's connections must not keep the process alive
