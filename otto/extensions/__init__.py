"""What users add to Otto: instruction files, skills, prompt commands, hooks and MCP servers."""
