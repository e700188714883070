from google.adk.sessions import InMemorySessionService

traits = ["volatile"]


def create_store(location: str) -> InMemorySessionService:
    return InMemorySessionService()
