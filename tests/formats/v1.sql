# What the folder of format version 1 holds. Each statement gives the same rows whenever it runs.
CREATE DATABASE kept CHARACTER SET utf8mb4;
USE kept;

CREATE TABLE numbers (
    id INT PRIMARY KEY, tiny TINYINT, small SMALLINT UNSIGNED, medium MEDIUMINT, big BIGINT, ubig BIGINT UNSIGNED,
    bits BIT(64), money DECIMAL(10, 2), wide DECIMAL(65, 30), single FLOAT, twice DOUBLE,
    KEY (tiny, small), KEY (medium), UNIQUE (big), KEY (ubig), KEY (bits), KEY (money), KEY (wide), KEY (single), KEY (twice));
INSERT INTO numbers VALUES
    (-2147483648, -128, 0, -8388608, -9223372036854775808, 0, 0, -99999999.99,
     -99999999999999999999999999999999999.999999999999999999999999999999, -3.4e38, -1.7976931348623157e308),
    (0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (1, 0, 1, 1, 0, 1, 5, 0.01, 0.000000000000000000000000000001, 1.5, 2.2250738585072014e-308),
    (2147483647, 127, 65535, 8388607, 9223372036854775807, 18446744073709551615, 0xFFFFFFFFFFFFFFFF, 99999999.99,
     12345678901234567890123456789012345.678901234567890123456789012345, 3.4e38, 0.1);

CREATE TABLE times (
    id INT PRIMARY KEY, day DATE, moment DATETIME(6), stamp TIMESTAMP(3) NULL, span TIME(6), year YEAR,
    KEY (day), KEY (moment), KEY (stamp), KEY (span), KEY (year));
INSERT INTO times VALUES
    (1, '1000-01-01', '1000-01-01 00:00:00.000001', '1970-01-01 00:00:01', '-838:59:59', 1901),
    (2, '9999-12-31', '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07.999', '838:59:59', 2155),
    (3, '2024-02-29', '2024-02-29 12:00:00', '2024-02-29 12:00:00.5', '-00:00:00.000001', 0),
    (4, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE strings (
    name VARCHAR(20) PRIMARY KEY, fixed CHAR(5), raw BINARY(4), bytes VARBINARY(20), t1 TINYTEXT, t2 TEXT, t3 MEDIUMTEXT,
    t4 LONGTEXT, b1 TINYBLOB, b2 BLOB, b3 MEDIUMBLOB, b4 LONGBLOB, size ENUM('s', 'm', 'l'), marks SET('a', 'b', 'c'),
    doc JSON, KEY (fixed), KEY (raw), UNIQUE (bytes), KEY (t2(4)), KEY (b2(3)), KEY (size), KEY (marks));
INSERT INTO strings VALUES
    ('', '', '', '', '', '', '', '', '', '', '', '', 's', '', 'null'),
    ('nulls', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    ('süd 😀', 'ab', 0x00FF, 0x0000FF00, 'é', 'a long text', REPEAT('m', 300), REPEAT('日本', 12000), 0x00, 0xFF00FF00,
     REPEAT(0x01, 300), REPEAT(0xFE, 70000), 'l', 'a,c',
     '{"a": [1, -2, 1.5, 18446744073709551615, true, false, null], "b": {"ü": "x"}, "": []}');

CREATE TABLE collations (
    id INT PRIMARY KEY,
    a VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, b VARCHAR(9) COLLATE utf8mb4_general_ci UNIQUE,
    c VARCHAR(9) COLLATE utf8mb4_unicode_ci UNIQUE, d VARCHAR(9) COLLATE utf8mb4_unicode_520_ci UNIQUE,
    e VARCHAR(9) COLLATE utf8mb4_0900_ai_ci UNIQUE, f VARCHAR(9) COLLATE utf8mb4_0900_bin UNIQUE,
    g VARCHAR(9) COLLATE utf8mb3_general_ci UNIQUE, h VARCHAR(9) COLLATE latin1_swedish_ci UNIQUE,
    i VARCHAR(9) COLLATE latin1_bin UNIQUE, j VARCHAR(9) COLLATE ascii_general_ci UNIQUE);
INSERT INTO collations SELECT id, s, s, s, s, s, s, s, s, s, CONCAT('Aa', id)
    FROM (SELECT 1 id, 'Straße' s UNION ALL SELECT 2, 'élan ' UNION ALL SELECT 3, 'Ångström') words;

CREATE TABLE composite (a VARCHAR(9) COLLATE utf8mb4_0900_ai_ci, b DATE, c INT, PRIMARY KEY (a, b), KEY (c DESC));
INSERT INTO composite VALUES ('Élan', '2020-01-01', 1), ('elan', '2020-01-02', 1), ('zoo', '2020-01-01', NULL);
CREATE TABLE unclustered (id VARCHAR(9), n INT, PRIMARY KEY (id) NONCLUSTERED);
INSERT INTO unclustered VALUES ('a', 1), ('b', 2);
CREATE TABLE sharded (n INT, KEY by_n (n) SHARD_BITS = 1) SHARD_ROW_ID_BITS = 2 PRE_SPLIT_REGIONS = 1;
INSERT INTO sharded VALUES (1), (1), (2), (3), (5), (8);
CREATE TABLE scattered (id BIGINT AUTO_RANDOM PRIMARY KEY, n INT, UNIQUE by_n (n) SHARD_BITS = 1);
SET allow_auto_random_explicit_insert = ON;
INSERT INTO scattered VALUES (288230376151711745, 1), (8646911284551352322, 2);

CREATE TABLE by_range (id INT PRIMARY KEY, n INT, KEY (n))
    PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
CREATE TABLE by_list (id INT, tag CHAR(1), PRIMARY KEY (id, tag))
    PARTITION BY LIST COLUMNS (tag) (PARTITION vowels VALUES IN ('a', 'e'), PARTITION others VALUES IN ('b', 'c'));
CREATE TABLE by_hash (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 3;
CREATE TABLE by_key (id VARCHAR(9) PRIMARY KEY) PARTITION BY KEY (id) PARTITIONS 3;
INSERT INTO by_range VALUES (1, 2), (10, 2), (99, 1);
INSERT INTO by_list VALUES (1, 'a'), (1, 'b'), (2, 'e');
INSERT INTO by_hash VALUES (-1), (0), (1), (2), (7);
INSERT INTO by_key VALUES ('one'), ('two'), ('three'), ('four'), ('five');

CREATE TABLE parent (
    id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL DEFAULT 7 CHECK (n >= 0) COMMENT 'a count',
    doubled INT AS (n * 2) STORED, halved INT AS (n DIV 2) VIRTUAL, KEY (doubled)) COMMENT 'has children';
CREATE TABLE child (id INT PRIMARY KEY, parent_id BIGINT, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE);
INSERT INTO parent (n) VALUES (1), (2), (DEFAULT);
INSERT INTO child VALUES (1, 1), (2, 2), (3, NULL);

# Rows of several shapes, old versions and deleted rows.
CREATE TABLE altered (id INT PRIMARY KEY, dropped INT, widened INT);
INSERT INTO altered VALUES (1, 10, 100), (2, 20, 200), (3, 30, 300);
ALTER TABLE altered ADD COLUMN added VARCHAR(9) NOT NULL DEFAULT 'old';
ALTER TABLE altered DROP COLUMN dropped;
ALTER TABLE altered MODIFY widened DECIMAL(12, 2);
ALTER TABLE altered ADD INDEX (added, widened);
UPDATE altered SET added = 'new' WHERE id = 2;
DELETE FROM altered WHERE id = 3;
CREATE TABLE dropped (id INT PRIMARY KEY);
INSERT INTO dropped VALUES (1);
DROP TABLE dropped;

CREATE SEQUENCE tickets START WITH 100 INCREMENT BY 5 CACHE 10;
CREATE TABLE ticketed (id BIGINT PRIMARY KEY);
INSERT INTO ticketed VALUES (NEXTVAL(tickets)), (NEXTVAL(tickets));
CREATE VIEW families AS SELECT parent.id, n, COUNT(child.id) children FROM parent LEFT JOIN child ON parent_id = parent.id GROUP BY parent.id;

CREATE USER reader IDENTIFIED WITH caching_sha2_password BY 'fixture';
CREATE USER writer@'127.0.0.%' IDENTIFIED WITH mysql_native_password BY 'fixture';
GRANT SELECT ON kept.* TO reader;
GRANT SELECT, INSERT ON kept.parent TO writer@'127.0.0.%' WITH GRANT OPTION;
SET GLOBAL max_connections = 777;

# The rest is only in the logs.
CREATE TABLE late (id INT PRIMARY KEY, note TEXT, KEY (note(5)));
INSERT INTO late VALUES (1, 'written after the last checkpoint');
INSERT INTO altered VALUES (4, 400.25, 'late');
UPDATE numbers SET tiny = 9 WHERE id = 1;
DELETE FROM parent WHERE id = 2;
