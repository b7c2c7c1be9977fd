-- One row for each journal. A draft, which is being imported or compacted, has no build name yet.
CREATE TABLE arcsum_journals (
    id       bytea PRIMARY KEY,
    build    text COLLATE "C" UNIQUE,
    head     bigint NOT NULL DEFAULT 0,
    modified timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE arcsum_records (
    journal     bytea NOT NULL REFERENCES arcsum_journals ON DELETE CASCADE,
    position    bigint NOT NULL,
    meta_crc    bigint NOT NULL,
    payload_crc bigint NOT NULL,
    meta        bytea NOT NULL,
    payload     bytea NOT NULL,
    PRIMARY KEY (journal, position)
);

-- Payloads are zstd already.
ALTER TABLE arcsum_records ALTER COLUMN payload SET STORAGE EXTERNAL;
