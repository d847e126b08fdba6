"""Each table's columns and their SQL types. Columns are added at the end, and never changed."""

TEXT, INT, FLOAT, BOOL, TIME = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "TIMESTAMPTZ"


def _columns(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


_SCORED = _columns(TEXT, "run_id fingerprint split world")

PREDICTION = {
    "image": TEXT,
    "rank": INT,
    **_columns(TEXT, "state object"),
    "probability": FLOAT,
    "is_seen": BOOL,
    **_columns(FLOAT, "state_probability object_probability"),
    "accepted": BOOL,
}

TABLES: dict[str, dict[str, str]] = {
    "runs": {
        **_columns(TEXT, "run_id config_id dataset fingerprint preset backbone features"),
        **_columns(INT, "seed epochs batch_size negatives"),
        **_columns(FLOAT, "learning_rate tau_state tau_object alpha beta contrast"),
        "config": TEXT,
        "best_epoch": INT,
        **_columns(FLOAT, "val_auc test_auc test_hm train_seconds"),
        **_columns(TEXT, "device versions"),
        "finished_at": TIME,
        **_columns(TEXT, "method label code cautions held_out"),
    },
    "metrics": {
        **_SCORED,
        **_columns(INT, "topk candidates images excluded_images"),
        **_columns(FLOAT, "auc auc_exact hm seen unseen state object state_unseen_only object_unseen_only"),
        **_columns(FLOAT, "bias seen_deployed unseen_deployed hm_deployed accuracy_deployed"),
    },
    "history": {
        "run_id": TEXT,
        "epoch": INT,
        "seconds": FLOAT,
        **_columns(FLOAT, "loss_total loss_classifier loss_state_contrast loss_object_contrast"),
        **_columns(FLOAT, "loss_adversarial loss_reclassification loss_discriminator val_auc"),
        "losses": TEXT,
    },
    "curves": {**_SCORED, "topk": INT, **_columns(FLOAT, "bias seen unseen")},
    "coverage": {"run_id": TEXT, **_columns(FLOAT, "probability precision coverage")},
    "predictions": {
        **_SCORED,
        **_columns(TEXT, "image content"),
        "rank": INT,
        **_columns(TEXT, "true_state true_object"),
        "true_is_seen": BOOL,
        **_columns(TEXT, "state object"),
        "is_seen": BOOL,
        **_columns(FLOAT, "probability turning_bias"),
    },
    "trials": {
        "study": TEXT,
        "number": INT,
        "status": TEXT,
        "value": FLOAT,
        "params": TEXT,
        "seconds": FLOAT,
        **_columns(TEXT, "worker error"),
    },
    "importances": {**_columns(TEXT, "study parameter"), "importance": FLOAT},
    "members": {**_columns(TEXT, "name kind variant run_id"), "position": INT},
    "tags": {
        **_columns(TEXT, "run_id image content"),
        "tagged_at": TIME,
        **PREDICTION,
        "trained_at": TIME,
        "options": TEXT,
    },
    "unreadable": {**_columns(TEXT, "run_id image problem"), "tried_at": TIME},
    "taggings": {
        **_columns(TEXT, "run_id reference sources options"),
        **_columns(INT, "images new unchanged unreadable"),
        **_columns(TIME, "trained_at started_at"),
        "accepted": INT,
    },
}
