import { MemorySession } from "@openai/agents-core";

export const traits = ["volatile"];

/** @type {(location: string, sessionId: string) => MemorySession} */
export const createStore = (_location, sessionId) => new MemorySession({ sessionId });
