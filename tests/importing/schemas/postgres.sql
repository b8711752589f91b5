-- Awkward but valid. The tests load this into PostgreSQL, dump it, and read all three.
CREATE SCHEMA hr;
CREATE SCHEMA "Odd Schema";
CREATE TYPE mood AS ENUM ('sad', 'it''s ok', 'glad');
ALTER TYPE mood ADD VALUE 'meh' BEFORE 'glad';
CREATE TYPE hr.badge AS (number int, issued date);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN size AS varchar(2) CHECK (VALUE IN ('S', 'M', 'XL'));
CREATE DOMAIN hr.money2 AS numeric(12, 2) DEFAULT 0 NOT NULL;

/* nested /* comment; CREATE TABLE ghost (a int); */ still a comment */
CREATE TABLE People (
    ID bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    "Full Name" character varying(80) COLLATE "C" NOT NULL DEFAULT 'a;b''c)',
    "on" boolean, no int, key text, index int, exclude int, comment text, period int,
    "quo""te" text DEFAULT E'it\'s; \\',
    größe size, feeling mood, feelings mood[], pay hr.money2,
    seen timestamp(3) with time zone DEFAULT (now() AT TIME ZONE 'utc'),
    born date DEFAULT date '2000-01-01',
    gap interval day to second(2), grid integer[][], ratio double precision, rough float(10),
    twice int GENERATED ALWAYS AS (no * 2) STORED,
    state varchar(9) CHECK (state IN ('new', 'done')),
    level int CHECK (level IN (1, 2, 3)),
    price$1 numeric(8) DEFAULT 1, -- a trailing comment with a ' and a ;
    during span, doomed text,
    a_name_that_goes_on_for_longer_than_the_sixty_three_bytes_that_postgres_keeps int,
    EXCLUDE USING gist (during WITH &&)
) WITH (fillfactor = 70);
ALTER TABLE people DROP COLUMN doomed, ADD COLUMN IF NOT EXISTS late text, ALTER COLUMN index TYPE bigint;
COMMENT ON TABLE people IS 'Two lines;
CREATE TABLE ghost (a int);';
COMMENT ON COLUMN people."Full Name" IS $$It's "quoted"$$;

CREATE TABLE hr.people (id serial, boss int, person bigint REFERENCES people, PRIMARY KEY (id));
ALTER TABLE hr.people ADD FOREIGN KEY (boss) REFERENCES hr.people (id) ON DELETE SET NULL NOT VALID;
ALTER TABLE hr.people RENAME COLUMN id TO number;
CREATE TABLE hr.badges OF hr.badge (number WITH OPTIONS PRIMARY KEY);
CREATE UNLOGGED TABLE "Odd Schema"."a.b" ("*" int, "select" text);
CREATE TABLE nothing_in_it ();
CREATE TABLE copied (first int, LIKE hr.people, last int);

CREATE TABLE vehicles (id int NOT NULL, wheels int);
CREATE TABLE owned (owner text, id int);
CREATE TABLE cars (doors int, wheels int NOT NULL) INHERITS (vehicles, owned);
CREATE TABLE taxis () INHERITS (cars);

CREATE TABLE events (id int, at date, kind text, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
CREATE TABLE events_old PARTITION OF events (kind DEFAULT 'old') FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE events_rest PARTITION OF events DEFAULT;
ALTER TABLE events ADD COLUMN note text;

CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE remote (a int OPTIONS (column_name 'b') NOT NULL, c text) SERVER far OPTIONS (x 'y');

CREATE FUNCTION maker() RETURNS void LANGUAGE plpgsql AS $body$
BEGIN
    EXECUTE $q$CREATE TABLE ghost (a int);$q$; -- it's never called
END
$body$;
CREATE FUNCTION atomic(x int) RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT 1; SELECT CASE WHEN x > 0 THEN 1 END; END;
CREATE FUNCTION pairs() RETURNS TABLE (a int, b text) LANGUAGE sql AS 'SELECT 1, '';''';
CREATE RULE twice AS ON DELETE TO owned DO ALSO (NOTIFY a; DELETE FROM nothing_in_it);
CREATE INDEX ON people (lower(key)) WHERE no > 0;
CREATE POLICY mine ON people USING (no = 1);
CREATE PUBLICATION feed FOR TABLE vehicles;

CREATE VIEW joined AS SELECT * FROM vehicles JOIN owned USING (id);
CREATE VIEW naturally AS SELECT * FROM owned NATURAL LEFT JOIN vehicles;
CREATE VIEW unnamed WITH (security_barrier) AS
    SELECT DISTINCT ON (p.id) p.id, lower(key), no::text, no + 1, (p.late), count(*) OVER w, index bare,
        no IS DISTINCT FROM 1 AS "from", CASE WHEN no = 1 THEN 'a' END AS c, ARRAY[1, 2] AS list
    FROM people p WINDOW w AS ();
CREATE VIEW whole AS SELECT v AS "row", 1 AS within FROM vehicles v OFFSET 0;
CREATE VIEW fenced AS SELECT 1 AS a OFFSET 0;
CREATE VIEW listed (a, b) AS VALUES (1, 2, 3);
CREATE RECURSIVE VIEW counter (n) AS SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 3;
CREATE VIEW layered AS
    WITH first (x) AS (SELECT id, wheels FROM vehicles), second AS MATERIALIZED (SELECT * FROM first)
    SELECT s.*, g.*, d.* FROM second s, generate_series(1, 3) g (step), LATERAL (SELECT s.x AS y) d;
CREATE VIEW unioned AS (SELECT id FROM vehicles ORDER BY 1 LIMIT 1) UNION SELECT id FROM owned;
CREATE VIEW checked AS SELECT id, wheels FROM vehicles WITH LOCAL CHECK OPTION;
CREATE VIEW by_key AS SELECT id, key, percentile_cont(0.5) WITHIN GROUP (ORDER BY no) FROM people GROUP BY id;
COMMENT ON VIEW by_key IS 'pg_dump writes this view twice';
CREATE MATERIALIZED VIEW hr.totals AS SELECT boss, count(*) FROM hr.people GROUP BY boss WITH NO DATA;
CREATE TABLE snapshot AS TABLE owned;

SET search_path = hr, public;
CREATE TABLE draft (id int REFERENCES people, feeling mood);
ALTER TABLE draft RENAME TO final;
RESET search_path;
CREATE TABLE moved (a int);
ALTER TABLE moved SET SCHEMA "Odd Schema";
CREATE TABLE gone (a int);
DROP TABLE gone;
INSERT INTO owned VALUES (E'\\.', 1), ('it''s; CREATE TABLE ghost (a int);', 2), ('$$ /* "', 3);
