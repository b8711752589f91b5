-- Awkward but valid. The tests load this into SQLite, dump it, and read all three.
CREATE TABLE People (
  ID INTEGER PRIMARY KEY AUTOINCREMENT,
  [Full Name] NVARCHAR (80) DEFAULT 'a;b''c)\', -- it's a comment; really
  "on" BOOLEAN, no, key UNSIGNED BIG INT, `back``tick` /* ; */ TEXT, 'a string' TEXT, Größe, comment, like,
  state TEXT CONSTRAINT known CHECK (state IN ('new', 'done')) COLLATE NOCASE,
  twice INT AS (no * 2) STORED,
  doomed
);
ALTER TABLE people DROP COLUMN doomed;
ALTER TABLE people ADD late TEXT DEFAULT -1;
ALTER TABLE people RENAME comment TO remark;
CREATE VIEW early AS SELECT * FROM later;
CREATE TABLE IF NOT EXISTS owned (owner TEXT, id INT, PRIMARY KEY (id DESC) FOREIGN KEY (id) REFERENCES PEOPLE) STRICT, WITHOUT ROWID;
CREATE TABLE events (id, at);
CREATE VIEW later AS SELECT * FROM events JOIN owned USING (id);
CREATE TABLE filled AS SELECT id, owner AS who FROM owned;
CREATE VIEW unnamed AS SELECT e.id, o.ID, count(*), 1  +  1, 'text', at bare FROM events e, owned o;
CREATE VIEW listed (a, "b c") AS VALUES (1, 2);
CREATE VIRTUAL TABLE search USING fts5 (title, body UNINDEXED, tokenize = 'porter');
CREATE VIRTUAL TABLE boxes USING rtree (id, low, high, +label);
CREATE TRIGGER stamp AFTER INSERT ON events BEGIN
  UPDATE owned SET owner = CASE WHEN 1 THEN ';' END;
  INSERT INTO filled VALUES (1, 'x');
END;
CREATE INDEX by_key ON people (key) WHERE no > 0;
INSERT INTO owned VALUES ('it''s; CREATE TABLE ghost (a);', 1);
ANALYZE;
