"""What every release must keep: the list of public names, and stored files."""
