"""The rules for the rebuild method. Some also serve a split that was made by hand in its manner."""
