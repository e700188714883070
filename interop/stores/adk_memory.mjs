import { InMemorySessionService } from "@google/adk";

export const traits = ["volatile"];

export const createStore = () => new InMemorySessionService();
