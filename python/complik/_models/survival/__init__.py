"""Times to events, and matched sets."""
