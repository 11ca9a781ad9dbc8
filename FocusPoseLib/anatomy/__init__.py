"""The heart's labels, frame, beats and shape models."""
