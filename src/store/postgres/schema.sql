-- One row. The epoch changes when the store is emptied, which tells hosts to drop their caches.
-- Any update of the row does the same.
CREATE TABLE phishweir_store (format integer NOT NULL, epoch bigint NOT NULL);

-- Each write first advances the clock of its shelf, room or book, and so holds that row's lock until
-- it commits: versions become visible in order, and a reader that goes on from one misses nothing.
-- Deletions up to `forgotten` have left no trace.
CREATE TABLE phishweir_clocks (
    name text PRIMARY KEY,
    version bigint NOT NULL,
    forgotten bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 10);

-- A record is JSON, or NULL for a week after it was deleted.
CREATE TABLE phishweir_records (
    shelf text COLLATE "C" NOT NULL,
    id bytea NOT NULL,
    version bigint NOT NULL,
    record bytea,
    PRIMARY KEY (shelf, id)
);
CREATE INDEX ON phishweir_records (shelf, version);
CREATE INDEX ON phishweir_records (version) WHERE record IS NULL;

-- Whole messages, and the files of models. `about` is NULL for a week after one was deleted.
CREATE TABLE phishweir_files (
    room text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    about bytea,
    note bytea,
    raw bytea,
    PRIMARY KEY (room, name)
);
CREATE INDEX ON phishweir_files (room, version);

-- The log and the audit trail: what one host wrote at once, as lines of keys and lines of JSON.
CREATE TABLE phishweir_journal (
    book text COLLATE "C" NOT NULL,
    start bigint NOT NULL,
    finish bigint NOT NULL,
    batch bytea NOT NULL UNIQUE,
    keys bytea NOT NULL,
    rows bytea NOT NULL,
    PRIMARY KEY (book, finish)
);

-- LZ4 takes a fraction of the default's time, where the server has it.
DO $$ BEGIN
    ALTER TABLE phishweir_journal ALTER keys SET COMPRESSION lz4, ALTER rows SET COMPRESSION lz4;
    ALTER TABLE phishweir_files ALTER raw SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
