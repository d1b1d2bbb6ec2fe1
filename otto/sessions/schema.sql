CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    data TEXT NOT NULL
);

-- Entries form trees, which forked sessions share. `session` is the one that wrote the entry.
-- A body is JSON, held inline or, when large, as a blob.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    parent INTEGER,
    session TEXT NOT NULL,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    body TEXT,
    blob TEXT,
    CHECK ((body IS NULL) <> (blob IS NULL))
);
CREATE INDEX entries_by_session ON entries (session);
CREATE INDEX entries_by_blob ON entries (blob) WHERE blob IS NOT NULL;
CREATE INDEX prompts ON entries (id) WHERE kind = 'prompt';

-- `head` is NULL once a session is rewound to its start. `outcome` is NULL until its last turn ends.
-- `named` says that the user chose the title.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    workspace TEXT,
    head INTEGER,
    turns INTEGER NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    cost REAL,
    cost_partial INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    named INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_workspace ON sessions (workspace, updated_at);
CREATE INDEX sessions_by_age ON sessions (updated_at);

-- A session's entries are listed by its spans: each is all that `writer` wrote from entry `first` to entry `last`.
CREATE TABLE spans (
    session TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    writer TEXT NOT NULL,
    PRIMARY KEY (session, first)
) WITHOUT ROWID;
CREATE INDEX spans_by_writer ON spans (writer);

-- What was said or returned, in short passages. A rowid is its entry's id * 65536, plus its index in that entry.
CREATE VIRTUAL TABLE passages USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');

-- The passages again, unstemmed: a half-typed word is often longer than its stem.
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', detail = none, columnsize = 0, prefix = '1 2 3',
    tokenize = 'unicode61 remove_diacritics 2'
);

-- `model` names the embedder, so that vectors from different spaces are never compared.
CREATE TABLE vectors (
    passage INTEGER NOT NULL,
    model TEXT NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (passage, model)
);

-- Text that is on screen and not yet an entry. A slot's text is its rows, in order.
CREATE TABLE drafts (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    slot TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX drafts_by_slot ON drafts (session, slot);
