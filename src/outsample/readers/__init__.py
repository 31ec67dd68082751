"""Files and frames as users have them, turned into clean tables."""
