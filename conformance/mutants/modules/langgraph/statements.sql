-- The named statements and conditions of both savers. sql_edits.json changes them for a variant.

-- name: configure
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;

-- name: create_schema
CREATE TABLE IF NOT EXISTS checkpoints (
  thread_id TEXT NOT NULL,
  checkpoint_ns TEXT NOT NULL,
  checkpoint_id TEXT NOT NULL,
  parent_id TEXT,
  type TEXT NOT NULL,
  value BLOB,
  metadata_type TEXT NOT NULL,
  metadata BLOB,
  PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
);
CREATE INDEX IF NOT EXISTS checkpoints_by_thread ON checkpoints (thread_id, checkpoint_id);
CREATE TABLE IF NOT EXISTS writes (
  thread_id TEXT NOT NULL,
  checkpoint_ns TEXT NOT NULL,
  checkpoint_id TEXT NOT NULL,
  task_id TEXT NOT NULL,
  idx INTEGER NOT NULL,
  task_path TEXT NOT NULL,
  channel TEXT NOT NULL,
  type TEXT NOT NULL,
  value BLOB,
  PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
);
CREATE TABLE IF NOT EXISTS blobs (
  thread_id TEXT NOT NULL,
  checkpoint_ns TEXT NOT NULL,
  channel TEXT NOT NULL,
  version TEXT NOT NULL,
  type TEXT NOT NULL,
  value BLOB,
  PRIMARY KEY (thread_id, checkpoint_ns, channel, version)
);

-- name: insert_checkpoint
INSERT OR REPLACE INTO checkpoints
VALUES (:thread_id, :checkpoint_ns, :checkpoint_id, :parent_id, :type, :value, :metadata_type, :metadata);

-- name: select_checkpoint
SELECT * FROM checkpoints WHERE thread_id = :thread_id AND checkpoint_ns = :checkpoint_ns AND checkpoint_id = :checkpoint_id;

-- name: select_latest
SELECT * FROM checkpoints WHERE thread_id = :thread_id AND checkpoint_ns = :checkpoint_ns ORDER BY checkpoint_id DESC LIMIT 1;

-- name: list_checkpoints
SELECT * FROM checkpoints WHERE {conditions} ORDER BY checkpoint_id DESC LIMIT :row_limit;

-- name: match_thread_id
thread_id = :thread_id

-- name: match_checkpoint_ns
checkpoint_ns = :checkpoint_ns

-- name: match_checkpoint_id
checkpoint_id = :checkpoint_id

-- name: match_before_id
checkpoint_id < :before_id

-- name: insert_write
INSERT OR IGNORE INTO writes
VALUES (:thread_id, :checkpoint_ns, :checkpoint_id, :task_id, :idx, :task_path, :channel, :type, :value);

-- name: replace_write
INSERT OR REPLACE INTO writes
VALUES (:thread_id, :checkpoint_ns, :checkpoint_id, :task_id, :idx, :task_path, :channel, :type, :value);

-- name: select_writes
SELECT * FROM writes WHERE thread_id = :thread_id AND checkpoint_ns = :checkpoint_ns AND checkpoint_id = :checkpoint_id
ORDER BY task_path, task_id, idx;

-- name: clear_writes
DELETE FROM writes WHERE thread_id = :thread_id AND checkpoint_ns = :checkpoint_ns AND checkpoint_id = :checkpoint_id;

-- name: insert_blob
INSERT OR IGNORE INTO blobs VALUES (:thread_id, :checkpoint_ns, :channel, :version, :type, :value);

-- name: select_blob
SELECT * FROM blobs WHERE thread_id = :thread_id AND checkpoint_ns = :checkpoint_ns AND channel = :channel AND version = :version;

-- name: delete_checkpoints
DELETE FROM checkpoints WHERE thread_id = :thread_id;

-- name: delete_writes
DELETE FROM writes WHERE thread_id = :thread_id;

-- name: delete_blobs
DELETE FROM blobs WHERE thread_id = :thread_id;
