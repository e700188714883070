from langgraph.checkpoint.memory import InMemorySaver

traits = ["volatile"]


def create_store(location: str) -> InMemorySaver:
    return InMemorySaver()
