-- Awkward but valid. The tests load this into DuckDB, export it, and read all three.
CREATE SCHEMA hr;
CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
CREATE SEQUENCE ids;
CREATE TABLE People (
  ID INTEGER PRIMARY KEY DEFAULT nextval('ids'),
  "Full Name" VARCHAR(80) DEFAULT 'a;b''c)',
  "on" BOOLEAN, no INT, feeling mood, tags TEXT[], point STRUCT(x DOUBLE, "y z" DOUBLE), pairs MAP(TEXT, INT),
  seen TIMESTAMP WITH TIME ZONE,
  state TEXT CHECK (state IN ('new', 'done')),
  twice INT GENERATED ALWAYS AS (no * 2),
  thrice AS (no * 3)
);
COMMENT ON TABLE people IS 'It''s people';
COMMENT ON COLUMN people.no IS 'A number';
CREATE TABLE owned (owner TEXT, id INT REFERENCES people (id));
CREATE OR REPLACE TABLE hr.events (id INT, "at" DATE DEFAULT DATE '2020-01-01');
ALTER TABLE hr.events ADD COLUMN note TEXT;
CREATE TABLE filled AS SELECT id, owner AS who FROM owned;
CREATE MACRO plus(a, b) AS a + b;
CREATE VIEW joined AS SELECT * FROM hr.events JOIN owned USING (id);
CREATE VIEW fewer AS SELECT * EXCLUDE (owner), {'a': 1, 'b': 2} AS pair, count(*) OVER () AS n FROM owned;
CREATE VIEW from_first AS FROM owned;
CREATE VIEW unnamed AS SELECT o.id, e.id, count(*), total: sum(o.id) FROM owned o, hr.events e GROUP BY ALL;
