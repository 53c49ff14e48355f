<?php
// A transaction and a query with parameters. The argument is "emulated" or "native".

function expect($found, $expected)
{
    if ($found !== $expected) {
        throw new Exception(var_export($found, true));
    }
}

$source = sprintf('mysql:host=127.0.0.1;port=%d;dbname=%s;charset=utf8mb4', getenv('DB_PORT'), getenv('DB_NAME'));
$db = new PDO($source, getenv('DB_USER'), getenv('DB_PASSWORD'), [PDO::ATTR_EMULATE_PREPARES => $argv[1] === 'emulated']);
$db->exec('CREATE TABLE book (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(20), price DECIMAL(8, 2), cover BLOB)');
$db->beginTransaction();
$db->prepare('INSERT INTO book (title, price, cover) VALUES (?, ?, ?)')->execute(['Shoals', 1.5, "\0\xff'"]);
$id = $db->lastInsertId();
expect($db->inTransaction(), true);
$db->commit();
expect($db->inTransaction(), false);

$query = $db->prepare('SELECT * FROM book WHERE id = ?');
$query->execute([$id]);
expect($query->fetchAll(PDO::FETCH_NUM), [[1, 'Shoals', '1.50', "\0\xff'"]]);
