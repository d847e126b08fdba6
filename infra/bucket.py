"""Create the bucket of a SeaweedFS that we have started."""

import boto3
from botocore.config import Config

BUCKET = "scen"


def create_bucket() -> None:
    s3 = boto3.client("s3", config=Config(retries={"total_max_attempts": 1}))
    if BUCKET not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
        s3.create_bucket(Bucket=BUCKET)


if __name__ == "__main__":
    create_bucket()
