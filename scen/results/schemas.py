"""The fixed schema of each table, and how one result becomes one file. Accuracies are percent."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_TEXT, _INT, _FLOAT, _BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_TIME = pa.timestamp("ms", tz="UTC")


def _columns(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_SCORED = _columns(_TEXT, "run_id fingerprint split world")

SCHEMAS: dict[str, pa.Schema] = {
    "runs": pa.schema(
        [
            *_columns(_TEXT, "run_id config_id dataset fingerprint preset backbone features"),
            *_columns(_INT, "seed epochs batch_size negatives"),
            *_columns(_FLOAT, "learning_rate tau_state tau_object alpha beta contrast"),
            ("config", _TEXT),
            ("best_epoch", _INT),
            *_columns(_FLOAT, "val_auc test_auc test_hm train_seconds"),
            *_columns(_TEXT, "device versions"),
            ("finished_at", _TIME),
            *_columns(_TEXT, "method label code"),
        ]
    ),
    "metrics": pa.schema(
        [
            *_SCORED,
            *_columns(_INT, "topk candidates images excluded_images"),
            *_columns(
                _FLOAT, "auc auc_exact hm seen unseen state object state_unseen_only object_unseen_only"
            ),
            *_columns(_FLOAT, "bias seen_deployed unseen_deployed hm_deployed accuracy_deployed"),
        ]
    ),
    "history": pa.schema(
        [
            ("run_id", _TEXT),
            ("epoch", _INT),
            ("seconds", _FLOAT),
            *_columns(_FLOAT, "loss_total loss_classifier loss_state_contrast loss_object_contrast"),
            *_columns(_FLOAT, "loss_adversarial loss_reclassification loss_discriminator val_auc"),
            ("losses", _TEXT),
        ]
    ),
    "curves": pa.schema([*_SCORED, ("topk", _INT), *_columns(_FLOAT, "bias seen unseen")]),
    "predictions": pa.schema(
        [
            *_SCORED,
            *_columns(_TEXT, "image content"),
            ("rank", _INT),
            *_columns(_TEXT, "true_state true_object"),
            ("true_is_seen", _BOOL),
            *_columns(_TEXT, "state object"),
            ("is_seen", _BOOL),
            *_columns(_FLOAT, "probability turning_bias"),
        ]
    ),
    "trials": pa.schema(
        [
            ("study", _TEXT),
            ("number", _INT),
            ("status", _TEXT),
            ("value", _FLOAT),
            ("params", _TEXT),
            ("seconds", _FLOAT),
            ("worker", _TEXT),
            ("error", _TEXT),
        ]
    ),
    "importances": pa.schema([*_columns(_TEXT, "study parameter"), ("importance", _FLOAT)]),
    "members": pa.schema([*_columns(_TEXT, "name kind variant run_id"), ("position", _INT)]),
}


def table_key(table: str, name: str) -> str:
    """Where the result called `name` is published. The key is fixed, so publishing again doubles no row."""
    return f"results/{table}/{name}.parquet"


def to_parquet(table: str, rows: Sequence[Mapping[str, Any]] | pa.Table) -> bytes:
    """Rows as a Parquet file with the table's schema."""
    schema = SCHEMAS[table]
    typed = (
        rows.select(schema.names).cast(schema)
        if isinstance(rows, pa.Table)
        else pa.Table.from_pylist(rows, schema)
    )
    file = io.BytesIO()
    pq.write_table(typed, file, compression="zstd")
    return file.getvalue()
