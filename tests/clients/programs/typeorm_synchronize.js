// Synchronizes a model, and checks that a second time would change nothing.
const assert = require("node:assert/strict");
const mysql = require("mysql2/promise");
const { DataSource, EntitySchema } = require("typeorm");

const { DB_PORT, DB_USER: user, DB_PASSWORD: password, DB_NAME: database } = process.env;
const login = { host: "127.0.0.1", port: Number(DB_PORT), password, database, ssl: { rejectUnauthorized: false } };
const id = { type: "int", primary: true, generated: true };
const entities = [
  { name: "author", columns: { id, name: { type: "varchar", length: 40, unique: true } } },
  {
    name: "book",
    columns: {
      id,
      title: { type: "varchar", default: "untitled", comment: "as printed" },
      price: { type: "decimal", precision: 8, scale: 2, nullable: true },
      state: { type: "enum", enum: ["draft", "sold"], default: "draft" },
      isListed: { type: "boolean", default: true },
      details: { type: "json", nullable: true },
      changed: { type: "datetime", updateDate: true },
    },
    relations: { author: { type: "many-to-one", target: "author", onDelete: "CASCADE" } },
    indices: [{ columns: ["title", "price"] }],
  },
].map((options) => new EntitySchema(options));

async function main() {
  const source = await new DataSource({ type: "mysql", ...login, username: user, entities }).initialize();
  await source.synchronize();
  assert.deepEqual((await source.driver.createSchemaBuilder().log()).upQueries, []);
  const author = await source.getRepository("author").save({ name: "A" });
  await source.getRepository("book").save({ title: "Shoals", author, details: { pages: 7 } });
  const [book] = await source.getRepository("book").find({ relations: { author: true }, take: 1 });
  assert.deepEqual([book.author.name, book.details, book.isListed], ["A", { pages: 7 }, true]);
  await source.destroy();

  const connection = await mysql.createConnection({ ...login, user });
  await connection.query("SET @left = 1");
  await assert.doesNotReject(connection.changeUser({ user, password, database }));
  const [rows] = await connection.execute("SELECT title, @left AS leftover FROM book WHERE id > ? LIMIT ?", [0, "1"]);
  assert.deepEqual(rows, [{ title: "Shoals", leftover: null }]);
  await assert.rejects(connection.changeUser({ user, password: "wrong" }), { errno: 1045 });
  connection.destroy();
}

main();
