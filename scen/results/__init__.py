"""The Parquet tables, and what reads them."""
