// Builds a LangGraph graph from a description, and calls it. It checks nothing.
//
// A description lists stages, each a list of nodes that run in one superstep. Every task appends the entry
// "TAG.RUN.LABEL", followed by its resume values, where TAG comes from the state and RUN from the call.
// LangGraph is imported on first use, since a checkpointer's package does not depend on it.

/** @typedef {{name: string, sends?: number, interrupts?: number, writes?: string[], stages?: GraphNode[][]}} GraphNode */
/** @typedef {{options: any, completed: string[], mayFail: Promise<unknown>}} GraphRun the options and the progress of one call */

const siblingTimeoutMilliseconds = 10_000;

/** @returns {Promise<any>} */
const importLangGraph = () => /** @type {any} */ (globalThis).importPackage("@langchain/langgraph");

/** Returns what the installed package supports. */
export async function listFeatures() {
  const langGraph = await importLangGraph().catch(() => ({}));
  // Overwrite is an export of version 1, which has the durability option.
  return Object.entries({ graph: langGraph.Overwrite, delta: langGraph.DeltaChannel }).flatMap(([name, member]) => (member ? [name] : []));
}

/** The error of the node that a run was asked to fail. */
class InjectedFailure extends Error {}

/** @type {(values: any) => object} */
const describeValues = (values) =>
  Object.fromEntries(["tag", "last", "log", "delta"].filter((name) => values?.[name]?.length !== 0 && values?.[name]).map((name) => [name, values[name]]));

/** @type {(snapshot: {tasks: any[]}) => any[]} */
const listInterrupts = (snapshot) => snapshot.tasks.flatMap((task) => task.interrupts);

/** @type {(snapshot: {values: unknown, tasks: any[]}) => object} */
const describeSnapshot = (snapshot) => ({
  values: describeValues(snapshot.values),
  tasks: snapshot.tasks.map((task) => task.name).sort(),
  interrupts: listInterrupts(snapshot).map((interrupt) => interrupt.value).sort(),
  subgraphs: Object.fromEntries(snapshot.tasks.filter((task) => task.state?.tasks).map((task) => [task.name, describeSnapshot(task.state)])),
});

/** @type {(thread: string) => object} */
const createConfig = (thread) => ({ configurable: { thread_id: thread } });

/** @type {(langGraph: any, runs: Map<string, GraphRun>, node: GraphNode) => (state: any, config: any) => Promise<object>} */
const createAction = (langGraph, runs, node) => async (state, config) => {
  const run = /** @type {GraphRun} */ (runs.get(config.configurable.thread_id));
  const label = state.label ?? node.name;
  if (label === run.options.fail) {
    if (run.options.fail_after.length > 0) await run.mayFail;
    throw new InjectedFailure(label);
  }
  const answers = Array.from({ length: node.interrupts ?? 0 }, (_, i) => langGraph.interrupt(`${label}?${i}`));
  const entry = [state.tag, run.options.run, label, ...answers].join(".");
  run.completed.push(label);
  return Object.fromEntries(["log", ...(node.writes ?? [])].map((channel) => [channel, channel === "last" ? entry : [entry]]));
};

/** @type {(langGraph: any, runs: Map<string, GraphRun>, stages: GraphNode[][], snapshotFrequency: number | undefined, isRoot: boolean) => any} */
const buildStages = (langGraph, runs, stages, snapshotFrequency, isRoot) => {
  const { Annotation, DeltaChannel, Send, START, StateGraph } = langGraph;
  /** @type {(state: string[], writes: (string | string[])[]) => string[]} */
  const concatenate = (state, writes) => state.concat(...writes);
  const [tag, log] = [Annotation(), Annotation({ reducer: concatenate, default: () => [] })];
  const state = Annotation.Root({ tag, log, last: Annotation(), ...(snapshotFrequency && { delta: new DeltaChannel(concatenate, { snapshotFrequency }) }) });
  const builder = new StateGraph(isRoot ? state : { stateSchema: state, input: Annotation.Root({ tag }), output: Annotation.Root({ log }) });
  let previous = [START];
  for (const stage of stages) {
    for (const node of stage) {
      builder.addNode(node.name, node.stages ? buildStages(langGraph, runs, node.stages, undefined, false).compile() : createAction(langGraph, runs, node));
      if (!node.sends) builder.addEdge(previous.length > 1 ? previous : previous[0], node.name);
    }
    const targets = stage.filter((node) => node.sends);
    /** @type {(state: any) => unknown[]} */
    const route = ({ tag }) => targets.flatMap(({ name, sends = 0 }) => Array.from({ length: sends }, (_, i) => new Send(name, { tag, label: `${name}-${i}` })));
    if (targets.length > 0) builder.addConditionalEdges(previous[0], route, targets.map((node) => node.name));
    previous = stage.map((node) => node.name);
  }
  return builder;
};

/**
 * Returns a compiled graph whose methods take and return plain data.
 * @param {unknown} store
 * @param {{stages: GraphNode[][], snapshot_frequency?: number}} description
 */
export async function buildGraph(store, description) {
  const langGraph = await importLangGraph();
  /** @type {Map<string, GraphRun>} */
  const runs = new Map();
  const graph = buildStages(langGraph, runs, description.stages, description.snapshot_frequency, true).compile({ checkpointer: store });

  /** @param {string} thread */
  async function listHistory(thread) {
    const history = [];
    for await (const snapshot of graph.getStateHistory(createConfig(thread))) history.push(snapshot);
    return history;
  }

  /** @type {(thread: string, entry: string) => Promise<object>} returns the config of the oldest checkpoint whose log ends with entry */
  const findCheckpoint = async (thread, entry) => {
    const snapshot = (await listHistory(thread)).findLast(({ values }) => values.log?.at(-1) === entry);
    if (!snapshot) throw new Error(`the history has no checkpoint whose log ends with "${entry}"`);
    return snapshot.config;
  };

  /** @type {(thread: string, options: any) => Promise<unknown>} */
  const getInput = async (thread, options) => {
    if (!options.resume_each) return options.resume ? new langGraph.Command({ resume: options.resume }) : (options.input ?? null);
    const interrupts = listInterrupts(await graph.getState(createConfig(thread)));
    return new langGraph.Command({ resume: Object.fromEntries(interrupts.map(({ id }) => [id, options.resume_each])) });
  };

  /** @type {(input: unknown, config: object, siblings: string[], release: () => void) => Promise<void>} */
  const streamUntilFailure = async (input, config, siblings, release) => {
    const timer = setTimeout(release, siblingTimeoutMilliseconds);
    const awaited = new Set(siblings);
    try {
      for await (const [, update] of await graph.stream(input, { ...config, streamMode: "updates", subgraphs: true })) {
        for (const entry of Object.values(update).flatMap((writes) => writes?.log ?? [])) awaited.delete(entry);
        if (awaited.size === 0) release(); // the runtime has accepted the writes of the failing node's siblings
      }
    } catch (error) {
      if (!(error instanceof InjectedFailure)) throw error;
    } finally {
      clearTimeout(timer);
    }
  };

  return {
    /** @type {(thread: string, options: any) => Promise<object>} runs on options' input, resume or resume_each, or else on null; from the checkpoint at, if given */
    async run(thread, options) {
      let release = () => {};
      /** @type {GraphRun} */
      const run = { options, completed: [], mayFail: new Promise((resolve) => (release = () => resolve(undefined))) };
      runs.set(thread, run);
      const input = await getInput(thread, options);
      const config = { ...(options.at ? await findCheckpoint(thread, options.at) : createConfig(thread)), durability: options.durability };
      const output = await (options.fail ? streamUntilFailure(input, config, options.fail_after, release) : graph.invoke(input, config));
      /** @type {{value: unknown}[]} */
      const interrupts = output?.__interrupt__ ?? [];
      return { values: output && describeValues(output), completed: run.completed.sort(), interrupts: interrupts.map(({ value }) => value).sort() };
    },

    /** @type {(thread: string, at: string, values: object, asNode?: string) => Promise<void>} */
    async updateState(thread, at, values, asNode) {
      await graph.updateState(await findCheckpoint(thread, at), values, asNode);
    },

    /** @param {string} thread */
    async getState(thread) {
      return describeSnapshot(await graph.getState(createConfig(thread), { subgraphs: true }));
    },

    /** @param {string} thread */
    async getStateHistory(thread) {
      return (await listHistory(thread)).map(({ values }) => describeValues(values));
    },
  };
}
