"""The code index behind the `code_map` tool: what the workspace's code defines, uses and imports.

`queries` answers the tool's questions, with help from `ranking` and `import_resolution`.
`index` knows which words each file has, and parses only the files that a question needs.
`parsers` runs `worker` processes, in which `python_symbols` or `tree_sitter_symbols` finds the `symbols`.
`file_source` lists and reads files, through `host_files` or `container_files`. The `rag` tool uses it too.
"""
