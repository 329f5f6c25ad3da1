"""One module for each family of ops, found by `op_table.all_rows`."""
