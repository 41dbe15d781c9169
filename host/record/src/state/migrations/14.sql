-- The content becomes the last column, so that a large file can be written in pieces, and the other columns can be
-- read without it.
CREATE TABLE new_scratch (
    owner        TEXT NOT NULL,
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
    path         TEXT NOT NULL,
    modified     INTEGER NOT NULL,
    outside      TEXT,
    attachment   TEXT, -- its id, while the file is as it came with a message
    content      BLOB,
    UNIQUE (owner, path)
) STRICT;
INSERT INTO new_scratch SELECT owner, conversation, path, modified, outside, NULL, content FROM scratch;
DROP TABLE scratch;
ALTER TABLE new_scratch RENAME TO scratch;
CREATE INDEX scratch_by_conversation ON scratch (conversation);
CREATE INDEX scratch_by_age ON scratch (owner, modified);
CREATE INDEX scratch_attachments ON scratch (owner, attachment) WHERE attachment IS NOT NULL;

-- The files that go with a message's reply, until that is sent.
CREATE TABLE reply_files (
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    path    TEXT NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (message, path)
) STRICT;
CREATE TRIGGER reply_files_are_dropped AFTER UPDATE OF letter ON messages WHEN new.letter IS NULL
BEGIN
    DELETE FROM reply_files WHERE message = new.id;
END;
