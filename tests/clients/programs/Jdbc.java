// Batches, savepoints and metadata. The argument says whether statements are prepared on the server.
import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

class Jdbc {
    static void expect(ResultSet rows, String column, String... expected) throws SQLException {
        List<String> found = new ArrayList<>();
        while (rows.next()) found.add(rows.getString(column));
        if (!found.equals(List.of(expected))) throw new AssertionError(column + ": " + found);
    }

    public static void main(String[] arguments) throws SQLException {
        Map<String, String> env = System.getenv();
        String name = env.get("DB_NAME");
        String url = "jdbc:mariadb://127.0.0.1:" + env.get("DB_PORT") + "/" + name
            + "?allowPublicKeyRetrieval=true&useServerPrepStmts=" + arguments[0];
        try (Connection db = DriverManager.getConnection(url, env.get("DB_USER"), env.get("DB_PASSWORD"))) {
            Statement plain = db.createStatement();
            plain.execute("CREATE TABLE author (id INT PRIMARY KEY)");
            plain.execute("CREATE TABLE book (id INT AUTO_INCREMENT PRIMARY KEY, author INT, price DECIMAL(8, 2),"
                + " cover BLOB, FOREIGN KEY (author) REFERENCES author (id))");
            db.setAutoCommit(false);
            PreparedStatement insert =
                db.prepareStatement("INSERT INTO book (price, cover) VALUES (?, ?)", Statement.RETURN_GENERATED_KEYS);
            for (int i = 1; i <= 3; i++) {
                insert.setBigDecimal(1, new BigDecimal(i + ".5"));
                insert.setBinaryStream(2, new java.io.ByteArrayInputStream(new byte[i]));
                insert.addBatch();
            }
            insert.executeBatch();
            expect(insert.getGeneratedKeys(), "insert_id", "1", "2", "3");
            Savepoint filled = db.setSavepoint("filled");
            plain.execute("DELETE FROM book");
            db.rollback(filled);
            db.commit();
            expect(db.prepareStatement("SELECT price + LENGTH(cover) AS sum FROM book ORDER BY id").executeQuery(),
                "sum", "2.50", "4.50", "6.50");

            DatabaseMetaData about = db.getMetaData();
            expect(about.getTables(name, null, "%", null), "TABLE_NAME", "author", "book");
            expect(about.getColumns(name, null, "book", "%"), "TYPE_NAME", "INT", "INT", "DECIMAL", "BLOB");
            expect(about.getPrimaryKeys(name, null, "book"), "COLUMN_NAME", "id");
            expect(about.getIndexInfo(name, null, "book", false, true), "INDEX_NAME", "PRIMARY", "author");
            expect(about.getImportedKeys(name, null, "book"), "PKTABLE_NAME", "author");
            expect(about.getExportedKeys(name, null, "author"), "FK_NAME", "book_ibfk_1");
        }
    }
}
