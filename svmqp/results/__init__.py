"""What a solve leaves: a record of arrays, and the `Solution` and the models that are read from it."""
