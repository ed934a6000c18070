"""The rules for the packs method."""
