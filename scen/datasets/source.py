"""Where a dataset is, and how to read it."""

from pydantic import Field

from scen.records import Record


class Source(Record):
    uri: str = Field(description="A folder, a label table, an archive or an s3:// URI.")
    name: str | None = Field(None, description="The dataset's name in the store. By default, from the URI.")
    images: str | None = Field(None, description="The folder or bucket that the table's paths start from.")
    split_name: str | None = Field(None, description="Which split of the field's folder layout to read.")
    max_skipped: int = Field(0, ge=0, description="How many missing or unreadable images to leave out.")
    columns: dict[str, str] = Field(
        default_factory=dict, description="The table's own names for image, state, object, split and group."
    )
    features: str | None = Field(None, description="A file of your own embeddings, used in place of images.")
    allowed_pairs: str | None = Field(None, description="A file of the pairs that the open world may name.")
    split_seed: int | None = Field(
        None, ge=0, description="Another number gives another split, where SCEN makes the split."
    )
