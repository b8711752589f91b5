-- Awkward but valid. The tests load this into MySQL, dump it, and read all three.
# a hash comment with a ' in it
CREATE TABLE People (
  ID bigint unsigned NOT NULL AUTO_INCREMENT,
  `Full Name` varchar(80) CHARACTER SET latin1 COLLATE latin1_bin DEFAULT 'a;b\'c)' COMMENT 'It''s \\ "this"',
  `on` bool, no int(11), `key` text, comment text, period int, `back``tick` int, 2fa tinyint, `größe` char(2),
  feeling enum('sad', 'it''s, ok') NOT NULL, tags set('a', 'b'),
  state varchar(9) CHECK (state IN ('new', 'done')),
  seen timestamp(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
  twice int AS (no * 2) VIRTUAL,
  quiet int INVISIBLE,
  place point NOT NULL SRID 4326,
  ratio double precision, amount numeric(8, 2) unsigned,
  doomed int,
  PRIMARY KEY USING BTREE (ID),
  UNIQUE KEY by_name (`Full Name`(10) DESC),
  KEY ((no + 1)),
  FULLTEXT (comment),
  SPATIAL INDEX (place)
) ENGINE = InnoDB COMMENT = 'People; all of them';
ALTER TABLE People DROP doomed, ADD COLUMN early int FIRST, ADD middle int AFTER no, ADD (x int, y int);
ALTER TABLE People CHANGE x renamed varchar(3) AFTER early, MODIFY y bigint, DROP INDEX by_name;

CREATE TABLE people (id int PRIMARY KEY, person bigint unsigned, data blob,
  CONSTRAINT owner FOREIGN KEY by_person (person) REFERENCES People (ID) ON DELETE CASCADE);
CREATE TABLE events (id int, at date, PRIMARY KEY (id, at)) TABLESPACE innodb_file_per_table
  PARTITION BY RANGE (year(at)) (PARTITION old VALUES LESS THAN (2020) COMMENT 'old', PARTITION rest VALUES LESS THAN MAXVALUE);
CREATE TABLE draft LIKE people;
RENAME TABLE draft TO `fin al`;
CREATE TABLE owned (owner text, id int);
ALTER TABLE owned ADD date date, ADD period int AFTER date;
CREATE TABLE filled (extra int, id bigint) SELECT * FROM owned;

CREATE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW z_joined AS SELECT * FROM events JOIN owned USING (id);
CREATE VIEW a_over_z AS SELECT z.*, 1 + 1, 'text', count(*), owner who, id AS 'a string' FROM z_joined z GROUP BY 1, 2, 3, 4, 5;
CREATE VIEW rightward AS SELECT * FROM events RIGHT JOIN owned USING (id);
CREATE VIEW listed (a, b) AS SELECT id, at + INTERVAL 1 DAY FROM events;
CREATE VIEW layered AS WITH first AS (SELECT id FROM owned) SELECT * FROM first UNION SELECT 2;
CREATE VIEW checked AS SELECT ID FROM owned WHERE id > 1 WITH CASCADED CHECK OPTION;
CREATE VIEW visible AS SELECT * FROM People;

INSERT INTO people VALUES (1, NULL, x'ff27005c3b0a80'), (2, NULL, 'it\'s; CREATE TABLE ghost (a int);');

DELIMITER //
CREATE PROCEDURE maker() BEGIN CREATE TABLE ghost (a int); SELECT ';'; END//
CREATE TRIGGER stamp BEFORE INSERT ON owned FOR EACH ROW BEGIN SET NEW.id = 1; SET NEW.owner = '//'; END//
DELIMITER ;
