"""A folder or an S3 prefix, and the immutable files and manifests kept there."""
