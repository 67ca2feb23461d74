"""Format 2's tables of collections."""

import sqlalchemy as sa
from alembic import op

from aspectkg_kg.migrations.object_tables import _owned, _required


def create() -> None:
    op.create_table(
        "records",
        *_required(sa.Text, "entity_id", "collection", "record_id"),
        _owned("records", "entity_id", "entities.id"),
        sa.PrimaryKeyConstraint("entity_id", name="pk_records"),
    )
    op.create_index("ix_records_collection", "records", ["collection", "entity_id"])
    op.create_table(
        "attributes",
        *_required(sa.Text, "entity_id", "property", "key", "status", "value", "uri", "stated"),
        sa.Column("confidence", sa.Float(), nullable=True),
        *_required(sa.JSON, "evidence"),
        *_required(sa.Boolean, "guessed"),
        sa.Column("decided_at", sa.DateTime(), nullable=True),
        _owned("attributes", "entity_id", "records.entity_id"),
        sa.PrimaryKeyConstraint("entity_id", "property", "key", name="pk_attributes"),
    )
