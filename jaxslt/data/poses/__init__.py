"""Points of the body: their layouts, units, features and augmentation."""
