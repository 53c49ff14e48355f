"""Creates tables from a model, and checks that reflection finds no difference from it."""

import os

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

model = sa.MetaData()
author = sa.Table(
    "author",
    model,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.String(40), unique=True),
    comment="who writes",
)
book = sa.Table(
    "book",
    model,
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("author_id", sa.ForeignKey("author.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("title", sa.String(80), server_default="untitled", comment="as printed"),
    sa.Column("price", sa.Numeric(8, 2)),
    sa.Column("state", sa.Enum("draft", "sold")),
    sa.Column("details", sa.JSON),
    sa.Index("by_title", "title", "price"),
)

engine = sa.create_engine(
    "mysql+pymysql://{DB_USER}:{DB_PASSWORD}@127.0.0.1:{DB_PORT}/{DB_NAME}".format_map(os.environ)
)
model.create_all(engine)
with engine.begin() as connection:
    [author_id] = connection.execute(author.insert().values(name="A")).inserted_primary_key
    connection.execute(book.insert().values(author_id=author_id, title="Shoals", details={"pages": 7}))
    assert connection.scalar(sa.select(book.c.details["pages"].as_integer()).join(author)) == 7
    options = {"compare_type": True, "compare_server_default": True}
    differences = compare_metadata(MigrationContext.configure(connection, opts=options), model)
    assert differences == [], differences
assert sa.inspect(engine).get_pk_constraint("book")["constrained_columns"] == ["id"]
