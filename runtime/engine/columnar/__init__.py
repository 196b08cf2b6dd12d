"""The Arrow path, for large batches. Only `stage`, `costs` and `ahead` can be imported without loading pyarrow."""
