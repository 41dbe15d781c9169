-- Set if the host only rewrote the file's links, for a move.
ALTER TABLE changes ADD COLUMN is_relink INTEGER NOT NULL DEFAULT 0;
