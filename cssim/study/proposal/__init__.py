"""From a user's question to the scenario that answers it."""
