"""Format 2: tasks, job items that outlive an attempt, ratings, objects and collections."""

import sqlalchemy as sa
from alembic import op

from aspectkg_kg.migrations import attribute_tables, object_tables

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column(
        "job_items", sa.Column("carried", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "tasks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("turn", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=True),
        sa.Column("embedding", sa.JSON(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("progress", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_tasks_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_tasks"),
        sqlite_autoincrement=True,
    )
    op.add_column("entities", sa.Column("rater", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "ratings",
        sa.Column("entity_id", sa.Text(), nullable=False),
        sa.Column("aspect_id", sa.Text(), nullable=False),
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("score", sa.Float(), nullable=False),
        sa.Column("twin", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=True),
        sa.Column("target", sa.JSON(), nullable=False),
        sa.Column("target_score", sa.Float(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["entity_id"], ["entities.id"], name="fk_ratings_entity_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("entity_id", "aspect_id", "image_id", name="pk_ratings"),
    )
    object_tables.create()
    attribute_tables.create()
    if op.get_bind().dialect.name == "postgresql":
        _match_sqlite()


def _match_sqlite() -> None:
    """Gives PostgreSQL SQLite's byte order, its 64-bit counters and its keys of any length."""
    inspector = sa.inspect(op.get_bind())
    for table in set(inspector.get_table_names()) - {"alembic_version"}:
        texts = [c["name"] for c in inspector.get_columns(table) if isinstance(c["type"], sa.Text)]
        changes = ", ".join(f'ALTER "{name}" TYPE text COLLATE "C"' for name in texts)
        op.execute(f"ALTER TABLE {table} {changes}")
    for table, column in (("chores", "ticket"), ("job_items", "id"), ("tasks", "id")):
        op.execute(f"ALTER TABLE {table} ALTER {column} TYPE bigint")
        op.execute(f"ALTER SEQUENCE {table}_{column}_seq AS bigint")

    # An entry of a B-tree holds at most 2,704 bytes.
    for table, column in (
        ("articles", "page_id"),
        ("links", "download"),
        ("names", "key"),
        ("takedowns", "file"),
    ):
        index = f"ix_{table}_{column}"
        op.drop_index(index)
        op.execute(f"CREATE INDEX {index} ON {table} USING spgist ({column})")
    op.drop_index("ix_entities_sort_key")
    for table, name, columns in (
        ("articles", "uq_articles_entity_id", "entity_id, site, language, md5(part)"),
        ("names", "pk_names", "entity_id, kind, md5(name)"),
        ("takedowns", "pk_takedowns", "image_id, md5(file)"),
    ):
        op.drop_constraint(name, table)
        op.execute(f"CREATE UNIQUE INDEX {name} ON {table} ({columns})")
