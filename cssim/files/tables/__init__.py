"""Tables as people save them: text files, workbooks and Parquet files."""
