-- 1 if `lines` is one LZ4 block, after four little-endian bytes that give its original size.
ALTER TABLE event_batches ADD COLUMN compressed INTEGER NOT NULL DEFAULT 0;
