// Prepared statements and a transaction, over TLS.
package main

import (
	"database/sql"
	"log"
	"os"
	"time"

	"github.com/go-sql-driver/mysql"
)

func must[T any](result T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return result
}

func main() {
	source := "$DB_USER:$DB_PASSWORD@tcp(127.0.0.1:$DB_PORT)/$DB_NAME?parseTime=true&tls=skip-verify"
	db := must(sql.Open("mysql", os.ExpandEnv(source)))
	must(db.Exec("CREATE TABLE book (id BIGINT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(20) UNIQUE, at DATETIME(6))"))
	written := time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC)
	tx := must(db.Begin())
	id := must(must(tx.Exec("INSERT INTO book (title, at) VALUES (?, ?)", "Shoals", written)).LastInsertId())
	must(0, tx.Commit())

	var read time.Time
	must(0, db.QueryRow("SELECT at FROM book WHERE id = ?", id).Scan(&read))
	_, err := db.Exec("INSERT INTO book (title) VALUES (?)", "Shoals")
	if refusal, ok := err.(*mysql.MySQLError); !ok || refusal.Number != 1062 || !read.Equal(written) {
		log.Fatal(read, err)
	}
}
