"""The module's panel, written to PythonQt's rules: properties are read without a call, and set with `setX`."""
