"""Reading, editing and finding the user's files.

Which paths may be used: `workspace` (start here), `path_text`, `denied`, `run_later`, `hard_links`.
Reading and writing: `disk`, `no_follow`, `excerpts`, `encoding`, `recoding`, `masked_text`, `images`.
Editing: `edits`, which uses `edit_matching`, `edit_match_checks`, `indentation` and `diffs`.
Finding: `search`, `search_fallback`, `path_completion`, `mentions`, `similar_names`, `special_names`.
Noticing changes: `stamps`, `named_writes`.
Git's own files: `ignore_patterns`, `gitignore`, `ignore_scope`, `git_settings`.
"""
