"""The heart's labels, frame and shape model."""
