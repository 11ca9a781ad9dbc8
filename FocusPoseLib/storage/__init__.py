"""The stored schema, its migrations, result folders, and a result in pictures and words."""
