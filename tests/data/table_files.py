"""What the tests of reading share."""

WRITERS = {
    "csv": lambda frame, path, index=False: frame.to_csv(path, index=index),
    "tsv": lambda frame, path, index=False: frame.to_csv(path, index=index, sep="\t"),
    "json": lambda frame, path, index=False: frame.to_json(path, orient="records"),
    "jsonl": lambda frame, path, index=False: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path, index=False: frame.to_parquet(path),
    "xlsx": lambda frame, path, index=False: frame.to_excel(path, index=index),
}
"""With `index`, a file has pandas' row numbers if its format keeps them as a column."""


def field(name, request_set):
    return [getattr(request, name) for request in request_set.requests]
