// Converts between JavaScript values and tagged JSON, of the form {"$": tag, "v": payload}.

/** @type {(name: string, payload: unknown) => object} */
const tag = (name, payload) => ({ $: name, v: payload });

/**
 * Returns value as tagged JSON.
 * @param {unknown} value
 * @returns {unknown}
 */
export function encode(value) {
  switch (typeof value) {
    case "undefined":
    case "function":
    case "symbol":
      return tag("undefined", null);
    case "boolean":
      return value;
    case "bigint":
      return tag("bigint", String(value));
    case "number":
      // The shortest digits of a large float are not its exact value, so it must not pass for an integer.
      return Number.isFinite(value) && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : tag("float", String(value));
    case "string":
      return value.isWellFormed() ? value : tag("utf16", value.split("").map((unit) => unit.charCodeAt(0)));
  }
  if (value === null || value === undefined) return null;
  if (Array.isArray(value)) return Array.from(value, encode);
  if (value instanceof Uint8Array) return tag("bytes", Buffer.from(value).toString("base64"));
  if (value instanceof Set) return tag("set", encode([...value]));
  if (value instanceof Map) return tag("map", encode([...value]));
  if (value instanceof Date) return tag("datetime", value.toJSON() ?? "invalid");
  const entries = Object.entries(value);
  if (entries.some(([key]) => key === "$" || !key.isWellFormed())) return tag("dict", encode(entries));
  return Object.fromEntries(entries.map(([key, item]) => [key, encode(item)]));
}

/**
 * Returns the value of tagged JSON.
 * @param {any} data
 * @param {(tag: string, payload: any) => unknown} resolve evaluates the tags that are not data
 * @returns {any}
 */
export function decode(data, resolve) {
  if (Array.isArray(data)) return data.map((item) => decode(item, resolve));
  if (data === null || typeof data !== "object") return data;
  if (!("$" in data)) return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, decode(item, resolve)]));
  const payload = decode(data.v, resolve);
  switch (data.$) {
    case "undefined":
      return undefined;
    case "bigint":
      return BigInt(payload);
    case "float":
      return Number(payload);
    case "utf16":
      return payload.map((/** @type {number} */ unit) => String.fromCharCode(unit)).join("");
    case "bytes":
      return new Uint8Array(Buffer.from(payload, "base64"));
    case "dict":
      return Object.fromEntries(payload);
    case "map":
      return new Map(payload);
    case "set":
      return new Set(payload);
    case "tuple":
      return payload;
    case "datetime":
      return new Date(payload);
    case "repeat":
      return payload[0].repeat(payload[1]);
    default:
      return resolve(data.$, payload);
  }
}
