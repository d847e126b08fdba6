"""Where a dataset is, and how to read it."""

from pydantic import Field

from scen.records import Record


class Source(Record):
    uri: str = Field(description="A folder, a label table, an archive or an s3:// URI.")
    name: str | None = Field(
        None,
        description="The dataset's name in the store, shared by all its versions. By default, from the URI.",
    )
    images: str | None = Field(
        None,
        description="The folder, archive or s3:// prefix with the images, if they are not beside the table.",
    )
    split_name: str | None = Field(
        None, description="For MIT-States, UT-Zappos and C-GQA: the NAME in the metadata_NAME.t7 to read."
    )
    max_skipped: int = Field(0, ge=0, description="How many missing or unreadable images to leave out.")
    columns: dict[str, str] = Field(
        default_factory=dict,
        description="The table's own headers, if they are not image, state, object, split and group. "
        'For example: {"image": "id", "state": "baseColour", "object": "articleType"}.',
    )
    features: str | None = Field(
        None, description="A .npz, .parquet or .t7 file of your own embeddings, used in place of images."
    )
    allowed_pairs: str | None = Field(
        None, description="A table or text file of the pairs that the open world may name. By default, any."
    )
    split_seed: int | None = Field(
        None,
        ge=0,
        description="Where SCEN makes the split, another number gives another. "
        "By default, the one that this name was first split with, or 0.",
    )
