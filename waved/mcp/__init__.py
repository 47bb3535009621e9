"""`wavectl mcp`: waved's operations as tools for agents. It is a client like any other."""
