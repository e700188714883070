"""Builds a LangGraph graph from a description, and calls it. It checks nothing.

A description lists stages, each a list of nodes that run in one superstep. Every task appends the entry
"TAG.RUN.LABEL", followed by its resume values, where TAG comes from the state and RUN from the call.
LangGraph is imported on first use, since a checkpointer's package does not depend on it.
"""

import dataclasses
import importlib
import inspect
import operator
import threading
import typing
from collections.abc import Callable
from typing import Annotated, Any

SIBLING_TIMEOUT_SECONDS = 10


def list_features() -> list[str]:
    """Return what the installed packages support."""
    try:
        pregel = importlib.import_module("langgraph.pregel")
    except ImportError:
        return []
    features = {
        "graph": "durability" in inspect.signature(pregel.Pregel.stream).parameters,
        "delta": hasattr(importlib.import_module("langgraph.channels"), "DeltaChannel"),
        "write order": hasattr(importlib.import_module("langgraph.checkpoint.base"), "writes_sort_key"),
    }
    return [name for name, is_supported in features.items() if is_supported]


class InjectedFailure(Exception):
    """The error of the node that a run was asked to fail."""


@dataclasses.dataclass
class GraphRun:
    """The options and the progress of one call of a graph."""

    options: dict[str, Any]
    completed: list[str] = dataclasses.field(default_factory=list)
    streamed: set[str] = dataclasses.field(default_factory=set)
    may_fail: threading.Event = dataclasses.field(default_factory=threading.Event)

    def record_update(self, update: dict[str, Any]) -> None:
        """Release the failing node once the runtime has accepted the writes of its siblings."""
        for writes in update.values():
            if isinstance(writes, dict):
                self.streamed.update(writes.get("log", []))
        if self.streamed.issuperset(self.options["fail_after"]):
            self.may_fail.set()

    def describe(self, output: dict[str, Any] | None) -> dict[str, Any]:
        interrupts = [interrupt.value for interrupt in (output or {}).get("__interrupt__", [])]
        return {"values": output and describe_values(output), "completed": sorted(self.completed), "interrupts": sorted(interrupts)}


def describe_values(values: dict[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in ("tag", "last", "log", "delta") if values.get(name)}


def describe_snapshot(snapshot: Any) -> dict[str, Any]:
    tasks = snapshot.tasks
    return {
        "values": describe_values(snapshot.values),
        "tasks": sorted(task.name for task in tasks),
        "interrupts": sorted(interrupt.value for task in tasks for interrupt in task.interrupts),
        "subgraphs": {task.name: describe_snapshot(task.state) for task in tasks if hasattr(task.state, "tasks")},
    }


def find_checkpoint(history: list[Any], entry: str) -> Any:
    """Return the config of the oldest checkpoint whose log ends with entry."""
    for snapshot in reversed(history):
        if snapshot.values.get("log", [])[-1:] == [entry]:
            return snapshot.config
    raise LookupError(f"the history has no checkpoint whose log ends with {entry!r}")


def create_config(thread: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": thread}}


def create_resume(snapshot: Any, answer: str) -> Any:
    """Return the command that answers every interrupt of snapshot by its ID."""
    answers = {interrupt.id: answer for task in snapshot.tasks for interrupt in task.interrupts}
    return importlib.import_module("langgraph.types").Command(resume=answers)


def concatenate_writes(state: list[str], writes: list[list[str]]) -> list[str]:
    return [*state, *(entry for write in writes for entry in write)]


class DescribedGraph:
    """A compiled graph whose methods take and return plain data."""

    def __init__(self, store: Any, description: dict[str, Any]) -> None:
        self.types = importlib.import_module("langgraph.types")
        self.runs: dict[str, GraphRun] = {}
        self.graph = self.build_stages(description["stages"], description.get("snapshot_frequency"), is_root=True).compile(
            checkpointer=store
        )

    def build_stages(self, stages: list[list[dict[str, Any]]], snapshot_frequency: int | None, is_root: bool) -> Any:
        package, create_schema = importlib.import_module("langgraph.graph"), typing.cast(Any, typing.TypedDict)
        log = Annotated[list[str], operator.add]
        channels: dict[str, Any] = {"tag": str, "last": str, "log": log}
        if snapshot_frequency:
            delta = importlib.import_module("langgraph.channels").DeltaChannel(concatenate_writes, snapshot_frequency=snapshot_frequency)
            channels["delta"] = Annotated[list[str], delta]
        schemas = (
            {}
            if is_root
            else {"input_schema": create_schema("Input", {"tag": str}), "output_schema": create_schema("Output", {"log": log})}
        )
        builder = package.StateGraph(create_schema("State", channels), **schemas)
        previous = [package.START]
        for stage in stages:
            for node in stage:
                is_subgraph = "stages" in node
                builder.add_node(
                    node["name"],
                    self.build_stages(node["stages"], None, is_root=False).compile() if is_subgraph else self.create_action(node),
                )
            for node in stage:
                if "sends" in node:
                    builder.add_conditional_edges(previous[0], self.create_router(node), [node["name"]])
                else:
                    builder.add_edge(previous if len(previous) > 1 else previous[0], node["name"])
            previous = [node["name"] for node in stage]
        return builder

    def create_router(self, node: dict[str, Any]) -> Callable[..., Any]:
        def route(state: Any) -> list[Any]:
            return [self.types.Send(node["name"], {"tag": state.get("tag"), "label": f"{node['name']}-{i}"}) for i in range(node["sends"])]

        route.__name__ = "send_to_" + node["name"]  # the branches of one node need distinct names
        return route

    def create_action(self, node: dict[str, Any]) -> Callable[..., Any]:
        runnables = importlib.import_module("langchain_core.runnables")
        # Below Python 3.11 an asynchronous run does not set the context that interrupt reads, and a runnable does.
        ask = runnables.RunnableLambda(self.types.interrupt) if "interrupts" in node else None

        def act(state: Any, config: Any) -> dict[str, Any]:
            run, label = self.runs[config["configurable"]["thread_id"]], state.get("label", node["name"])
            if label == run.options.get("fail"):
                if run.options["fail_after"]:
                    run.may_fail.wait(SIBLING_TIMEOUT_SECONDS)
                raise InjectedFailure(label)
            answers = [ask.invoke(f"{label}?{i}", config) for i in range(node["interrupts"])] if ask else []
            entry = ".".join(map(str, [state.get("tag"), run.options["run"], label, *answers]))
            run.completed.append(label)
            return {channel: entry if channel == "last" else [entry] for channel in ["log", *node.get("writes", [])]}

        del act.__annotations__["config"]  # LangGraph passes config only if it is untyped or a RunnableConfig
        return act

    def get_input(self, options: dict[str, Any]) -> Any:
        return self.types.Command(resume=options["resume"]) if "resume" in options else options.get("input")

    def run(self, thread: str, options: dict[str, Any]) -> dict[str, Any]:
        """Run the graph on options' input, resume or resume_each, or else on None; from the checkpoint at, if given."""
        run = self.runs[thread] = GraphRun(options)
        config, graph_input = create_config(thread), self.get_input(options)
        if "resume_each" in options:
            graph_input = create_resume(self.graph.get_state(config), options["resume_each"])
        if "at" in options:
            config = find_checkpoint(list(self.graph.get_state_history(config)), options["at"])
        if "fail" not in options:
            return run.describe(self.graph.invoke(graph_input, config, durability=options["durability"]))
        try:
            for _, update in self.graph.stream(
                graph_input, config, durability=options["durability"], stream_mode="updates", subgraphs=True
            ):
                run.record_update(update)
        except InjectedFailure:
            pass
        return run.describe(None)

    async def arun(self, thread: str, options: dict[str, Any]) -> dict[str, Any]:
        run = self.runs[thread] = GraphRun(options)
        config, graph_input = create_config(thread), self.get_input(options)
        if "resume_each" in options:
            graph_input = create_resume(await self.graph.aget_state(config), options["resume_each"])
        if "at" in options:
            config = find_checkpoint([snapshot async for snapshot in self.graph.aget_state_history(config)], options["at"])
        if "fail" not in options:
            return run.describe(await self.graph.ainvoke(graph_input, config, durability=options["durability"]))
        try:
            async for _, update in self.graph.astream(
                graph_input, config, durability=options["durability"], stream_mode="updates", subgraphs=True
            ):
                run.record_update(update)
        except InjectedFailure:
            pass
        return run.describe(None)

    def update_state(self, thread: str, at: str, values: dict[str, Any], as_node: str | None = None) -> None:
        self.graph.update_state(find_checkpoint(list(self.graph.get_state_history(create_config(thread))), at), values, as_node)

    async def aupdate_state(self, thread: str, at: str, values: dict[str, Any], as_node: str | None = None) -> None:
        history = [snapshot async for snapshot in self.graph.aget_state_history(create_config(thread))]
        await self.graph.aupdate_state(find_checkpoint(history, at), values, as_node)

    def get_state(self, thread: str) -> dict[str, Any]:
        return describe_snapshot(self.graph.get_state(create_config(thread), subgraphs=True))

    async def aget_state(self, thread: str) -> dict[str, Any]:
        return describe_snapshot(await self.graph.aget_state(create_config(thread), subgraphs=True))

    def get_state_history(self, thread: str) -> list[dict[str, Any]]:
        return [describe_values(snapshot.values) for snapshot in self.graph.get_state_history(create_config(thread))]

    async def aget_state_history(self, thread: str) -> list[dict[str, Any]]:
        return [describe_values(snapshot.values) async for snapshot in self.graph.aget_state_history(create_config(thread))]


def build_graph(store: Any, description: dict[str, Any]) -> DescribedGraph:
    return DescribedGraph(store, description)
