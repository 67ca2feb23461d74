"""Format 2's tables of objects."""

from typing import Any

import sqlalchemy as sa
from alembic import op


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _owned(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [target], name=f"fk_{table}_{column}", ondelete="CASCADE"
    )


def create() -> None:
    op.create_table(
        "categories",
        *_required(sa.Text, "name", "wordnet", "wikidata"),
        *_required(sa.Integer, "instances", "images"),
        sa.PrimaryKeyConstraint("name", name="pk_categories"),
    )
    op.create_table(
        "examinations",
        *_required(sa.Text, "image_id", "source", "file_name"),
        *_required(sa.Float, "min_confidence"),
        _owned("examinations", "image_id", "images.id"),
        sa.PrimaryKeyConstraint("image_id", name="pk_examinations"),
    )
    op.create_table(
        "instances",
        *_required(sa.Text, "id", "image_id", "category", "collection"),
        *_required(sa.Integer, "position"),
        *_required(sa.Float, "confidence", "x", "y", "width", "height"),
        *_required(sa.Boolean, "crowd"),
        sa.Column("mask", sa.JSON(), nullable=True),
        _owned("instances", "image_id", "examinations.image_id"),
        _owned("instances", "category", "categories.name"),
        sa.PrimaryKeyConstraint("id", name="pk_instances"),
    )
    op.create_index("ix_instances_image_id", "instances", ["image_id"])
    op.create_index("ix_instances_category", "instances", ["category", "confidence", "id"])
    op.create_table(
        "tallies",
        *_required(sa.Text, "category", "image_id"),
        *_required(sa.Integer, "number"),
        *_required(sa.Float, "confidence"),
        _owned("tallies", "image_id", "examinations.image_id"),
        sa.PrimaryKeyConstraint("category", "image_id", name="pk_tallies"),
    )
    op.create_index("ix_tallies_image_id", "tallies", ["image_id", "category"])
    op.create_index(
        "ix_tallies_category", "tallies", ["category", "confidence", "image_id", "number"]
    )
