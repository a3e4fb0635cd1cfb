"""AgentDojo's suites behind the gateway, with a model that obeys every injection."""
