import { MemorySaver } from "@langchain/langgraph-checkpoint";

export const traits = ["volatile"];

export const createStore = () => new MemorySaver();
